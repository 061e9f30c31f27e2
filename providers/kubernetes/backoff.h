#pragma once

#include <algorithm>
#include <random>

#include "base/backoff.h"

namespace berth::kubernetes {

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

}  // namespace berth::kubernetes
