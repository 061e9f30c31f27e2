#pragma once

#include <utility>

#include "model/placement.h"

namespace berth {

// Lifts one container's CFS quota on a runtime that may report success and leave it in force, as
// crun does. It tries kNoQuota and an unreachable quota in turn, and then gives up.
class QuotaLift {
 public:
  // Call it with each read of the cgroup while no update is under way. `only_quota_stays` says
  // that the cgroup has the rest of its pin.
  void observe(const Pin& actual, bool only_quota_stays) {
    if (std::exchange(awaits_result_, false) && only_quota_stays) ++ineffective_;
    if (actual.quota == kNoQuota) ineffective_ = 0;
  }
  void sending() { awaits_result_ = true; }

  [[nodiscard]] bool tries_unreachable_quota() const { return ineffective_ % 2 == 1; }
  [[nodiscard]] bool has_given_up() const { return ineffective_ >= kMostTries; }

 private:
  static constexpr int kMostTries = 3;

  int ineffective_ = 0;
  bool awaits_result_ = false;
};

}  // namespace berth
