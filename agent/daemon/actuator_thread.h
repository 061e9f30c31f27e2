#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "agent/actuate/actuators.h"
#include "agent/allocate/events.h"
#include "base/os/host_root.h"
#include "base/os/waiter.h"

namespace berth {

// Runs the actuators on a thread that starts when there is first something to do. Reading a cgroup
// can wait for a lock of the kernel's, which the Allocator must never do.
class ActuatorThread {
 public:
  ActuatorThread(HostRoot root, allocate::PostEvent post)
      : root_(std::move(root)), post_(std::move(post)) {}

  // These two do not block.
  void actuate(allocate::Actuate order);
  void pause();

 private:
  void run(const std::stop_token& stop);
  void pass_on_orders(Actuators& actuators, bool only_pause);

  HostRoot root_;
  allocate::PostEvent post_;
  // Shared with the updates that are in flight, which may outlive this.
  std::shared_ptr<const Waiter> waiter_ = std::make_shared<const Waiter>();

  std::mutex mutex_;  // For the next two.
  bool must_pause_ = false;
  std::optional<allocate::Actuate> next_;

  std::jthread thread_;
};

}  // namespace berth
