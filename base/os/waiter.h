#pragma once

#include <poll.h>

#include <initializer_list>
#include <stop_token>

#include "base/os/descriptor.h"
#include "base/units.h"

namespace berth {

// Lets one thread sleep until a deadline, a descriptor is readable, or another thread wakes it.
class Waiter {
 public:
  Waiter();

  // From any thread. A wake-up that comes before the wait is not lost.
  void wake() const;
  // May return early. Negative descriptors are ignored.
  void wait_until(TimePoint deadline, std::initializer_list<int> descriptors = {}) const;
  // The same, and it also returns when a stop is requested.
  void wait_until(const std::stop_token& stop, TimePoint deadline,
                  std::initializer_list<int> descriptors = {}) const;

  // For a thread that waits in a poll of its own: readable from a wake-up to the next wait.
  [[nodiscard]] int descriptor() const { return event_.get(); }
  [[nodiscard]] bool is_woken() const;

 private:
  Descriptor event_;
};

}  // namespace berth
