#pragma once

#include <string>

#include "base/backoff.h"
#include "model/placement.h"

namespace berth {

// Whether a cgroup has what is wanted of it. What is not wanted may be anything.
bool satisfies(const Pin& actual, const Pin& wanted);

// When to send one container's pin again. A new pin goes at once. One that does not take, or that
// another writer undoes, goes after 1, 2, 4, ... seconds, up to five minutes.
class UpdateRetry {
 public:
  // Call it with each read of the cgroup. Tells whether the pin is in force.
  bool observe_is_in_force(const Pin& wanted, const Pin& actual, TimePoint now);
  [[nodiscard]] TimePoint next_send() const { return next_send_; }
  void sending(TimePoint now);
  // `error` is empty if the runtime has accepted the update.
  void finished(std::string error, TimePoint now);
  // Another pin has gone out by another way, so a cgroup that differs now has not drifted.
  void restart();

  [[nodiscard]] const std::string& error() const { return error_; }
  // Empty unless it is worth a finding.
  [[nodiscard]] std::string complaint() const;

 private:
  Pin wanted_;
  bool in_force_ = false;
  bool took_since_last_send_ = false;
  int sends_ = 0;
  int times_undone_ = 0;
  TimePoint next_send_;
  TimePoint last_wrong_;
  std::string error_;
};

}  // namespace berth
