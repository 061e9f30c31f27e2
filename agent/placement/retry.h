#pragma once

#include <algorithm>
#include <string>

#include "base/units.h"
#include "model/placement.h"

namespace berth {

// Whether a cgroup has what was wanted of it. What is not wanted may be anything.
inline bool satisfies(const Pin& actual, const Pin& wanted) {
  return (wanted.cpus.empty() || actual.cpus == wanted.cpus) &&
         (wanted.mems.empty() || actual.mems == wanted.mems) &&
         (!wanted.quota || !actual.quota || actual.quota == wanted.quota);
}

// When to send one container's pin again. A new pin goes at once. One that does not take, or that
// another writer undoes, goes after 1, 2, 4, ... seconds, up to five minutes.
class Retry {
 public:
  // Tells whether to send now, and takes it that the caller does.
  bool due(const Pin& wanted, const Pin& actual, TimePoint now) {
    using namespace std::chrono_literals;
    if (wanted != wanted_) {
      wanted_ = wanted;
      held_ = false;
      sends_ = 0;
      next_ = {};
    }
    if (now - last_wrong_ > 10min) sends_ = undone_ = 0;
    if (satisfies(actual, wanted)) {
      held_ = true;
      error_.clear();
      return false;
    }
    if (std::exchange(held_, false)) ++undone_;
    last_wrong_ = now;
    if (now < next_) return false;
    next_ = now + std::min<Duration>(1s * (1 << std::min(sends_++, 9)), 5min);
    return true;
  }

  // Another pin has gone out by another way, so a cgroup that differs now has not drifted.
  void superseded() { wanted_ = {}; }
  void sent(std::string error) { error_ = std::move(error); }
  // When due() should be asked again, if the pin is not in force.
  [[nodiscard]] TimePoint deadline() const {
    return held_ || sends_ == 0 ? TimePoint::max() : next_;
  }

  // Empty unless it is worth a finding.
  [[nodiscard]] std::string complaint() const {
    constexpr int kTolerated = 2;
    if (undone_ > kTolerated) return "Another writer keeps undoing its cpuset.";
    if (held_ || sends_ <= kTolerated + 1) return "";
    return error_.empty() ? "Its cgroup does not take the cpuset that it is sent."
                          : "Its updates fail: " + error_;
  }

 private:
  Pin wanted_;
  bool held_ = false;
  int sends_ = 0;
  int undone_ = 0;
  TimePoint next_;
  TimePoint last_wrong_;
  std::string error_;
};

}  // namespace berth
