#include "agent/daemon/schedule.h"

#include <algorithm>

namespace berth {

TimePoint Schedule::next_whole_read(const PollTiming& timing) const {
  if (!began_) return {};
  TimePoint due = std::min(*began_ + timing.interval, wanted_.value_or(TimePoint::max()));
  if (failures_ > 0 && timing.retries_soon) {
    due = ended_ +
          std::chrono::duration_cast<Duration>(kBackoff.after(failures_) * (1 - (jitter_ / 4)));
  } else if (failures_ > 0) {
    due = ended_ + timing.interval;
  }
  return due;
}

TimePoint Schedule::next(const PollTiming& timing) const {
  if (!began_) return {};
  const TimePoint due = wants_partial_ && failures_ == 0 ? TimePoint() : next_whole_read(timing);
  constexpr int kBurst = 3;
  return std::max(due, budget_used_until_ - (kBurst - 1) * timing.spacing);
}

void Schedule::want(TimePoint time) {
  if (!began_ || *began_ < time) wanted_ = std::min(time, wanted_.value_or(time));
}

void Schedule::reset_backoff() { failures_ = 0; }

void Schedule::began(const PollTiming& timing, TimePoint now) {
  budget_used_until_ = std::max(budget_used_until_, now) + timing.spacing;
  const bool is_whole = !is_partial(timing, now);
  wants_partial_ = false;
  if (!is_whole) return;
  began_ = now;
  if (wanted_ <= now) wanted_.reset();
}

void Schedule::ended(bool ok, double jitter, TimePoint now) {
  ended_ = now;
  jitter_ = jitter;
  failures_ = ok ? 0 : std::min(failures_ + 1, 1000);
}

}  // namespace berth
