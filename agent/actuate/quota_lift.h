#pragma once

#include <utility>

#include "model/placement.h"

namespace berth {

// Counts the updates that were to lift one container's CFS quota, reported success, and left a
// quota in force, as crun's can. After a few, it gives up.
class QuotaLift {
 public:
  // Call it with each read of the cgroup while no update is under way. `only_quota_stays` says
  // that the cgroup has the rest of its pin.
  void observe(const Pin& actual, bool only_quota_stays) {
    if (std::exchange(awaits_result_, false) && only_quota_stays) ++ineffective_;
    if (actual.quota == kNoQuota) ineffective_ = 0;
  }
  void sending() { awaits_result_ = true; }

  [[nodiscard]] bool has_failed() const { return ineffective_ > 0; }
  [[nodiscard]] bool has_given_up() const { return ineffective_ >= kMostTries; }

 private:
  static constexpr int kMostTries = 2;

  int ineffective_ = 0;
  bool awaits_result_ = false;
};

}  // namespace berth
