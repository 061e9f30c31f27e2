#pragma once

#include <algorithm>

#include "base/units.h"

namespace berth {

// A token bucket: it allows `burst` at once, and then one for each `spacing`.
class RateLimit {
 public:
  RateLimit(int burst, Duration spacing) : burst_(burst), spacing_(spacing) {}

  [[nodiscard]] TimePoint allowed_from() const { return full_at_ - (burst_ - 1) * spacing_; }
  [[nodiscard]] bool allows(TimePoint now) const { return now >= allowed_from(); }
  // From then on it is as good as new.
  [[nodiscard]] TimePoint full_at() const { return full_at_; }
  void take(TimePoint now) { full_at_ = std::max(full_at_, now) + spacing_; }

 private:
  int burst_;
  Duration spacing_;
  TimePoint full_at_;
};

}  // namespace berth
