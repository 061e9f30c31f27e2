#include "agent/daemon/actuator_thread.h"

#include "agent/actuate/cri_control.h"
#include "base/os/threads.h"

namespace berth {

void ActuatorThread::actuate(allocate::Actuate order) {
  const std::lock_guard lock(mutex_);
  next_ = std::move(order);
  waiter_->wake();
  if (!thread_.joinable())
    thread_ = start_thread("berth-actuate", [this](const std::stop_token& stop) { run(stop); });
}

void ActuatorThread::pause() {
  const std::lock_guard lock(mutex_);
  next_.reset();
  must_pause_ = true;
}

void ActuatorThread::pass_on_orders(Actuators& actuators, bool only_pause) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(must_pause_, false)) actuators.pause();
  if (only_pause || !next_) return;
  actuators.set_desired(std::move(next_->desired), next_->is_calm);
  next_.reset();
}

void ActuatorThread::run(const std::stop_token& stop) {
  CriControl control(root_, stop, [waiter = waiter_] { waiter->wake(); });
  Actuators actuators(control);
  while (!stop.stop_requested()) {
    pass_on_orders(actuators, false);
    if (auto outcomes = actuators.compare(Clock::now())) post_(*std::move(outcomes));
    // A newer Desired waits for the next turn, or under churn nothing would ever be applied.
    pass_on_orders(actuators, true);
    actuators.apply(Clock::now());
    waiter_->wait_until(stop, actuators.next_deadline());
  }
}

}  // namespace berth
