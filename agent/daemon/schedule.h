#pragma once

#include <optional>

#include "base/backoff.h"

namespace berth {

// How often one source is read.
struct PollTiming {
  Duration interval{};
  // However many reads are asked for, no more than three in a row come closer together than this.
  Duration spacing{};
  // After a failure, back off from a quarter of a second up, and not by the interval.
  bool retries_soon = false;
  // With no word from the source for this long, it is hung.
  Duration hung_after{};
  Duration one_shot_limit{};  // How long a command that has no agent waits for it.
};

// When to read a source next. It has no clock and no thread.
class Schedule {
 public:
  // Short enough that, with a call's default deadline, a kubelet is found again within 3 s.
  static constexpr Backoff kBackoff{std::chrono::milliseconds(250),
                                    std::chrono::milliseconds(1800)};

  [[nodiscard]] TimePoint next(const PollTiming& timing) const;

  // Asks for a read that begins at or after `time`. It does not cut a back-off short.
  void want(TimePoint time);
  // For when the cause of the failures is known to have gone.
  void reset_backoff();

  void began(const PollTiming& timing, TimePoint now);
  // `jitter` is a random number from 0 to 1.
  void ended(bool ok, double jitter, TimePoint now);

 private:
  std::optional<TimePoint> began_;
  TimePoint ended_;
  std::optional<TimePoint> wanted_;
  TimePoint budget_used_until_;  // As if each read had been a full spacing after the last.
  int failures_ = 0;
  double jitter_ = 0;
};

}  // namespace berth
