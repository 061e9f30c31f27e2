#pragma once

#include <string>
#include <string_view>

#include "base/os/descriptor.h"
#include "base/units.h"

namespace berth {

// Reports the agent's status to systemd, as sd_notify(3) does; libsystemd would bring six more
// libraries onto every node. Without NOTIFY_SOCKET it does nothing. It never blocks.
class ServiceManager {
 public:
  ServiceManager();

  void ready() const { tell("READY=1"); }
  void stopping() const { tell("STOPPING=1"); }
  // Feeds systemd's watchdog. Call this on each iteration of the agent's loop.
  void alive(TimePoint now);

 private:
  void tell(std::string_view state) const;

  std::string address_;
  Descriptor socket_;
  TimePoint next_sign_;
};

}  // namespace berth
