#pragma once

#include <optional>

#include "base/os/descriptor.h"

namespace berth {

// Turns SIGTERM, SIGINT and SIGHUP into events. Make it before any thread is started.
class Signals {
 public:
  Signals();
  // Gives them back their usual effect on this thread.
  static void unblock();

  // Never blocks.
  [[nodiscard]] std::optional<int> next() const;
  // Readable when a signal is pending.
  [[nodiscard]] int descriptor() const { return signals_.get(); }

 private:
  Descriptor signals_;
};

}  // namespace berth
