#include "agent/daemon/schedule.h"

#include <algorithm>
#include <utility>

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
  const TimePoint due = wants_news_ && failures_ == 0 ? *began_ : next_whole_read(timing);
  constexpr int kBurst = 3;
  return std::max(due, budget_used_until_ - (kBurst - 1) * timing.spacing);
}

void Schedule::want(TimePoint time) {
  if (!began_ || *began_ < time) wanted_ = std::min(time, wanted_.value_or(time));
}

void Schedule::reset_backoff() { failures_ = 0; }

bool Schedule::began(const PollTiming& timing, TimePoint now) {
  budget_used_until_ = std::max(budget_used_until_, now) + timing.spacing;
  if (std::exchange(wants_news_, false) && now < next_whole_read(timing)) return false;
  began_ = now;
  if (wanted_ <= now) wanted_.reset();
  return true;
}

void Schedule::ended(bool ok, double jitter, TimePoint now) {
  ended_ = now;
  jitter_ = jitter;
  failures_ = ok ? 0 : std::min(failures_ + 1, 1000);
}

}  // namespace berth
