#include "agent/actuate/cpuset_actuator.h"

#include <algorithm>

#include "base/status.h"

namespace berth {
namespace {

using State = CpusetOutcome::State;

// A change of the shared pool updates hundreds of containers, and the runtime starts a process for
// each. So only a few updates are under way at a time. One that has taken longer than kSlowUpdate
// no longer counts, so that a container whose update hangs holds up no other.
constexpr std::size_t kUpdatesAtOnce = 2;
constexpr Duration kSlowUpdate = std::chrono::milliseconds(250);
constexpr std::size_t kMostInFlight = 64;

// The pin to have, given what the cgroup has now.
Pin target_of(const DesiredCpuset& desired, const std::optional<Pin>& actual, bool is_undoing) {
  Pin pin = is_undoing ? desired.original : desired.pin;
  if (!is_undoing && pin.quota) return pin;
  // A quota is given back only where it is lifted. Any other is the kubelet's latest word.
  const bool is_lifted = actual ? actual->quota == kNoQuota : desired.is_exclusive;
  pin.quota = is_lifted ? desired.original.quota : std::nullopt;
  return pin;
}

// The Allocator learns of a new quota from the outcome, records it, and then asks again.
bool would_lose_original(const DesiredCpuset& desired, const Pin& target, const Pin& actual) {
  return target.quota == kNoQuota && actual.quota > kSmallestQuota &&
         actual.quota != desired.original.quota;
}

Finding contested(const DesiredCpuset& desired, std::string complaint) {
  return {
      .kind = "placement_contested",
      .subject = desired.container,
      .message = std::move(complaint),
      .remedy =
          desired.allocated_by == AllocatedBy::kBerth
              ? "Find what else writes cpusets here, such as another NRI plugin or a tuning daemon."
              : "Find what else writes cpusets here, such as an NRI plugin or a tuning daemon."};
}

Finding quota_stays(const DesiredCpuset& desired) {
  return {.kind = "quota_not_lifted",
          .subject = desired.container,
          .message =
              "It has its CPUs, but the runtime has not lifted its CFS quota, so it can "
              "still be throttled. Berth has stopped trying.",
          .remedy =
              "Restart the container while Berth enforces through NRI: it then starts with "
              "no quota."};
}

}  // namespace

void CpusetActuator::diff(const Desired& desired, bool is_calm, TimePoint now, Outcomes& outcomes) {
  if (std::exchange(is_undoing_, false)) attempts_.clear();
  compare_all(desired, is_calm, now, outcomes);
  if (desired.action == Desired::Action::kApply)
    throttle_watch_.check(desired.cpusets, *control_, now, outcomes.findings);
}

void CpusetActuator::undo(const Desired& desired, TimePoint now, Outcomes& outcomes) {
  if (!std::exchange(is_undoing_, true)) attempts_.clear();
  compare_all(desired, false, now, outcomes);
  apply(now);
}

void CpusetActuator::compare_all(const Desired& desired, bool is_calm, TimePoint now,
                                 Outcomes& outcomes) {
  collect_finished_updates(now);
  runtime_socket_ = desired.runtime_socket;
  changes_.clear();
  has_unchecked_updates_ = false;
  next_diff_ = TimePoint::max();
  ++diffs_;
  for (const DesiredCpuset& one : desired.cpusets) {
    auto found = attempts_.find(std::tie(one.container.id, one.allocated_by));
    if (found == attempts_.end())
      found = attempts_.try_emplace({one.container.id, one.allocated_by}).first;
    Attempts& attempts = found->second;
    attempts.last_diff = diffs_;
    if (!is_calm || may_have_drifted_unseen(one, attempts))
      outcomes.cpusets.push_back(compare(one, attempts, now));
    if (std::string complaint = attempts.retry.complaint(); !complaint.empty())
      outcomes.findings.push_back(contested(one, std::move(complaint)));
    if (attempts.quota_lift.has_given_up() && one.pin.quota)
      outcomes.findings.push_back(quota_stays(one));
  }
  std::erase_if(attempts_, [&](const auto& item) { return item.second.last_diff != diffs_; });
  outcomes.updates_sent += std::exchange(updates_sent_, 0);
  outcomes.updates_failed += std::exchange(updates_failed_, 0);
}

// The kernel source reads no limits, and only now and then the memory nodes of a shared container.
bool CpusetActuator::may_have_drifted_unseen(const DesiredCpuset& desired,
                                             const Attempts& attempts) {
  if (!desired.is_exclusive) return !desired.pin.mems.empty();
  return (desired.pin.quota && control_->read_quota(desired.cgroup) != desired.pin.quota) ||
         (!desired.pin.mems.empty() &&
          control_->read_memory_limit(desired.cgroup) != attempts.memory_limit);
}

CpusetOutcome CpusetActuator::compare(const DesiredCpuset& desired, Attempts& attempts,
                                      TimePoint now) {
  CpusetOutcome outcome{.desired = &desired, .actual = control_->read_pin(desired.cgroup)};
  if (std::exchange(attempts.generation, desired.generation) != desired.generation) {
    attempts.retry.restart();
    attempts.before_update.reset();
  }
  outcome.was_updated = attempts.before_update.has_value();
  // One that is about to start is updated all the same: the runtime keeps the pin for it.
  if (!outcome.actual && !desired.is_starting) return outcome;
  if (!desired.pin.mems.empty()) outcome.memory_limit = control_->read_memory_limit(desired.cgroup);
  attempts.memory_limit = outcome.memory_limit;
  const Pin actual = outcome.actual.value_or(Pin());
  Pin target = target_of(desired, outcome.actual, is_undoing_);
  if (target.quota == kNoQuota && !in_flight_.contains(desired.container.id)) {
    attempts.quota_lift.observe(actual,
                                satisfies(actual, {.cpus = target.cpus, .mems = target.mems}));
    if (attempts.quota_lift.has_given_up()) target.quota.reset();
  }
  // A parent cgroup may lack some CPUs, such as isolated ones, so an undo can only get close.
  const auto is_undone = [&] {
    return is_undoing_ && !desired.is_starting && attempts.before_update &&
           attempts.retry.error().empty() && actual != attempts.before_update;
  };

  if (in_flight_.contains(desired.container.id)) {
    outcome.state = State::kUpdating;
  } else if (attempts.retry.observe_is_in_force(target, actual, now) || is_undone()) {
    outcome.state = State::kInForce;
  } else if (!desired.may_update || would_lose_original(desired, target, actual)) {
    outcome.state = State::kLeftAlone;
  } else if (attempts.retry.next_send() <= now) {
    outcome.state = State::kUpdating;
    changes_.push_back({.key = {desired.container.id, desired.allocated_by},
                        .cgroup = desired.cgroup,
                        .before = actual,
                        .after = target});
  } else {
    outcome.state = State::kFailed;
    outcome.error =
        attempts.retry.error().empty() ? "its cgroup did not change" : attempts.retry.error();
    next_diff_ = std::min(next_diff_, attempts.retry.next_send());
  }
  return outcome;
}

void CpusetActuator::apply(TimePoint now) {
  collect_finished_updates(now);
  const auto is_recent = [&](const auto& item) { return now < item.second.since + kSlowUpdate; };
  auto recent = static_cast<std::size_t>(std::ranges::count_if(in_flight_, is_recent));
  std::optional<absl::Status> connected;
  for (; !changes_.empty() && recent < kUpdatesAtOnce && in_flight_.size() < kMostInFlight;
       changes_.pop_front()) {
    const Change& change = changes_.front();
    const std::string& container_id = std::get<std::string>(change.key);
    if (in_flight_.contains(container_id)) continue;
    Attempts& attempts = attempts_.at(change.key);
    attempts.retry.sending(now);
    attempts.before_update = change.before;
    if (!connected) connected = control_->connect(runtime_socket_);
    if (!connected->ok()) {
      finish(change.key, *connected, now);
      continue;
    }
    if (change.after.quota == kNoQuota) attempts.quota_lift.sending();
    control_->start_update({.container_id = container_id,
                            .pin = change.after,
                            .repeats_quota_lift = attempts.quota_lift.has_failed()},
                           change.cgroup, change.before);
    in_flight_[container_id] = {.key = change.key, .since = now};
    ++recent;
  }

  next_apply_ = TimePoint::max();
  for (const auto& item : in_flight_) {
    if (is_recent(item)) next_apply_ = std::min(next_apply_, item.second.since + kSlowUpdate);
  }
  // One diff at the end sees whether they have all taken.
  if (has_unchecked_updates_ && recent == 0) next_diff_ = now;
}

void CpusetActuator::collect_finished_updates(TimePoint now) {
  for (const auto& [container_id, status] : control_->take_finished_updates())
    finish(in_flight_.extract(container_id).mapped().key, status, now);
}

void CpusetActuator::finish(const Key& key, const absl::Status& status, TimePoint now) {
  ++(status.ok() ? updates_sent_ : updates_failed_);
  has_unchecked_updates_ = true;
  if (const auto found = attempts_.find(key); found != attempts_.end())
    found->second.retry.finished(message_of(status), now);
}

}  // namespace berth
