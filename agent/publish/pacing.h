#pragma once

// Back-off and rate limits for writes to the API server.

#include <algorithm>
#include <random>

#include "base/backoff.h"

namespace berth::publish {

inline double random_share() {
  std::random_device source;
  return std::uniform_real_distribution<double>()(source);
}

// After the `failures`th failure in a row: 1-2 s, doubling to 1-2 minutes. `jitter` is from 0 to 1,
// so that a fleet that failed together does not return together.
inline Duration backoff(int failures, Duration retry_after, double jitter) {
  using namespace std::chrono_literals;
  const Duration doubled = Backoff{1s, 60s}.after(failures);
  return std::chrono::duration_cast<Duration>(std::max(doubled, retry_after) * (1 + jitter));
}

// Rate-limits the writes to one object. New content may be written once a second. Writes that only
// undo another writer's change back off, so that two writers cannot overload the API server.
class WritePace {
 public:
  [[nodiscard]] TimePoint next(bool is_repeat) const {
    using namespace std::chrono_literals;
    constexpr int kPromptRepeats = 3;
    return last_ + Backoff{1s, 256s}.after(is_repeat ? repeats_ - kPromptRepeats + 1 : 1);
  }

  void wrote(bool is_repeat, TimePoint now) {
    if (now - last_repeat_ > std::chrono::minutes(10)) repeats_ = 0;
    last_ = now;
    if (!is_repeat) return;
    last_repeat_ = now;
    ++repeats_;
  }

 private:
  TimePoint last_;
  TimePoint last_repeat_;
  int repeats_ = 0;
};

}  // namespace berth::publish
