#include "agent/actuate/actuators.h"

#include <algorithm>

#include "agent/actuate/cpuset_actuator.h"

namespace berth {

Actuators::Actuators(ContainerControl& containers) {
  actuators_.push_back(std::make_unique<CpusetActuator>(containers));
}

void Actuators::set_desired(std::shared_ptr<const Desired> desired, bool is_calm) {
  desired_ = std::move(desired);
  is_calm_ = is_calm;
  is_new_ = true;
}

std::optional<Outcomes> Actuators::compare(TimePoint now) {
  if (!desired_) return std::nullopt;
  const bool is_due = desired_->action != Desired::Action::kDiff &&
                      std::ranges::any_of(actuators_, [&](const auto& actuator) {
                        return actuator->next_diff() <= now;
                      });
  if (!std::exchange(is_new_, false) && !is_due) return std::nullopt;
  Outcomes outcomes{.desired = desired_};
  for (const auto& actuator : actuators_) {
    if (desired_->action == Desired::Action::kUndo)
      actuator->undo(*desired_, now, outcomes);
    else
      actuator->diff(*desired_, is_calm_ && !is_due, now, outcomes);
  }
  return outcomes;
}

void Actuators::apply(TimePoint now) {
  if (!desired_ || is_new_ || desired_->action == Desired::Action::kDiff) return;
  for (const auto& actuator : actuators_) actuator->apply(now);
}

TimePoint Actuators::next_deadline() const {
  TimePoint next = TimePoint::max();
  if (!desired_) return next;
  if (is_new_) return {};
  if (desired_->action == Desired::Action::kDiff) return next;
  for (const auto& actuator : actuators_)
    next = std::min({next, actuator->next_diff(), actuator->next_apply()});
  return next;
}

}  // namespace berth
