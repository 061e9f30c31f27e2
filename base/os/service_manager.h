#pragma once

#include <string>
#include <string_view>

#include "base/os/descriptor.h"
#include "base/units.h"

namespace berth {

// Tells systemd how we are, as sd_notify(3) does; libsystemd would bring six more libraries onto
// every node. Without NOTIFY_SOCKET it does nothing. It never blocks.
class ServiceManager {
 public:
  ServiceManager();

  void ready() const { tell("READY=1"); }
  void stopping() const { tell("STOPPING=1"); }
  // Call it on each turn of the loop.
  void alive(TimePoint now);

 private:
  void tell(std::string_view state) const;

  std::string address_;
  Descriptor socket_;
  TimePoint next_sign_;
};

}  // namespace berth
