#pragma once

// Back-off and rate limits for writes to the API server.

#include "providers/kubernetes/backoff.h"

namespace berth::publish {

using kubernetes::backoff;
using kubernetes::random_share;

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
