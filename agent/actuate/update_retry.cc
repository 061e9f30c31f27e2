#include "agent/actuate/update_retry.h"

#include <utility>

namespace berth {
namespace {

using namespace std::chrono_literals;

constexpr Backoff kResend{1s, 5min};

}  // namespace

bool satisfies(const Pin& actual, const Pin& wanted) {
  return (wanted.cpus.empty() || actual.cpus == wanted.cpus) &&
         (wanted.mems.empty() || actual.mems == wanted.mems) &&
         (!wanted.quota || !actual.quota || actual.quota == wanted.quota);
}

bool UpdateRetry::observe_is_in_force(const Pin& wanted, const Pin& actual, TimePoint now) {
  if (std::exchange(wanted_, wanted) != wanted) restart();
  if (now - last_wrong_ > 10min) sends_ = times_undone_ = 0;
  in_force_ = satisfies(actual, wanted);
  if (in_force_) {
    took_since_last_send_ = true;
    error_.clear();
  } else {
    last_wrong_ = now;
  }
  return in_force_;
}

void UpdateRetry::sending(TimePoint now) {
  // Counted here and not in observe_is_in_force(), whose `wanted` may have been out of date
  // already.
  if (std::exchange(took_since_last_send_, false)) ++times_undone_;
  next_send_ = now + kResend.after(++sends_);
}

void UpdateRetry::finished(std::string error, TimePoint now) {
  error_ = std::move(error);
  // An update that has timed out has used up its back-off, and would be sent again at once.
  if (!error_.empty() && sends_ > 0) next_send_ = now + kResend.after(sends_);
}

void UpdateRetry::restart() {
  took_since_last_send_ = false;
  sends_ = 0;
  next_send_ = {};
}

std::string UpdateRetry::complaint() const {
  constexpr int kTolerated = 2;
  if (times_undone_ > kTolerated) return "Another writer keeps undoing its cpuset.";
  if (in_force_ || sends_ <= kTolerated + 1) return "";
  return error_.empty() ? "Its cgroup does not take the cpuset that it is sent."
                        : "Its updates fail: " + error_;
}

}  // namespace berth
