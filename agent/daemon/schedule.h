#pragma once

#include <optional>

#include "base/backoff.h"

namespace berth {

// How often one source is read.
struct PollTiming {
  Duration interval{};
  // A rate limit: however many reads are requested, at most three in a row come closer together
  // than this.
  Duration spacing{};
  // After a failure, retry with a back-off that starts at 250 ms instead of waiting the interval.
  bool retries_soon = false;
  // A source that has not answered for this long counts as hung.
  Duration hung_after{};
  // How long a command that runs without an agent waits for this source.
  Duration one_shot_limit{};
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
  // Asks for a partial read, of only what is new. It leaves the time of the next whole read as it
  // is.
  void want_partial() { wants_partial_ = true; }
  // For when the cause of the failures is known to have gone.
  void reset_backoff();

  // Whether a read that begins now need only be partial.
  [[nodiscard]] bool is_partial(const PollTiming& timing, TimePoint now) const {
    return wants_partial_ && now < next_whole_read(timing);
  }
  void began(const PollTiming& timing, TimePoint now);
  // `jitter` is a random number from 0 to 1.
  void ended(bool ok, double jitter, TimePoint now);

 private:
  [[nodiscard]] TimePoint next_whole_read(const PollTiming& timing) const;

  std::optional<TimePoint> began_;  // The last whole read.
  TimePoint ended_;
  std::optional<TimePoint> wanted_;
  bool wants_partial_ = false;
  // The rate limit's state: the time reached if each read had come a full `spacing` after the last.
  TimePoint budget_used_until_;
  int failures_ = 0;
  double jitter_ = 0;
};

}  // namespace berth
