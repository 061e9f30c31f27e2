#include "agent/daemon/schedule.h"

#include <algorithm>

namespace berth {

TimePoint Schedule::next(const Pace& pace) const {
  if (!began_) return {};
  TimePoint due = std::min(*began_ + pace.interval, wanted_.value_or(TimePoint::max()));
  if (failures_ > 0 && pace.retries_soon) {
    const Duration doubled = std::chrono::milliseconds(250) * (1 << std::min(failures_ - 1, 8));
    due = ended_ + std::chrono::duration_cast<Duration>(std::min(doubled, kLongestBackoff) *
                                                        (1 - (jitter_ / 4)));
  } else if (failures_ > 0) {
    due = ended_ + pace.interval;
  }
  constexpr int kBurst = 3;
  return std::max(due, paid_until_ - (kBurst - 1) * pace.spacing);
}

void Schedule::want(TimePoint time) {
  if (!began_ || *began_ < time) wanted_ = std::min(time, wanted_.value_or(time));
}

void Schedule::forgive() { failures_ = 0; }

void Schedule::began(const Pace& pace, TimePoint now) {
  began_ = now;
  if (wanted_ <= now) wanted_.reset();
  paid_until_ = std::max(paid_until_, now) + pace.spacing;
}

void Schedule::ended(bool ok, double jitter, TimePoint now) {
  ended_ = now;
  jitter_ = jitter;
  failures_ = ok ? 0 : std::min(failures_ + 1, 1000);
}

}  // namespace berth
