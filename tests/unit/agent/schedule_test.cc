#include "agent/daemon/schedule.h"

#include <doctest/doctest.h>

#include <random>

#include "agent/daemon/sources.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

struct KubeletSchedule {
  KubeletSchedule() {
    pace = std::ranges::find(all_sources(), Source::kKubelet, &SourceSpec::source)
               ->timing(default_config());
  }
  // Waits for the next turn, reads, and returns how long the wait was.
  Duration read(bool ok = true, double jitter = 0) {
    const TimePoint before = std::exchange(now, std::max(now, schedule.next(pace)));
    schedule.began(pace, now);
    schedule.ended(ok, jitter, now);
    return now - before;
  }
  PollTiming pace;
  Schedule schedule;
  TimePoint now = TimePoint() + 1h;
};

TEST_CASE_FIXTURE(KubeletSchedule, "reads come at the interval, or at once when asked for") {
  CHECK(read() == 0s);
  CHECK(read() == 1s);
  schedule.want(now += 1ms);
  CHECK(read() == 0s);
  schedule.want(now - 1ms);
  CHECK(read() == 1s);
}

TEST_CASE_FIXTURE(KubeletSchedule,
                  "no pattern of requests starts more than nine reads in a second") {
  std::minstd_rand random(1);
  std::vector<TimePoint> starts;
  for (int i = 0; i < 5000; ++i) {
    now += std::chrono::milliseconds(random() % 10 == 0 ? random() % 2000 : 1);
    schedule.want(now);
    schedule.reset_backoff();
    read(random() % 3 != 0);
    starts.push_back(now);
  }
  Duration tightest = 1h;
  for (std::size_t i = 9; i < starts.size(); ++i)
    tightest = std::min(tightest, starts[i] - starts[i - 9]);
  CHECK(tightest > 1s);
}

TEST_CASE_FIXTURE(KubeletSchedule,
                  "failures back off with jitter, which a request does not cut short") {
  read(false);
  for (const Duration expected : {250ms, 500ms, 1000ms, 1800ms, 1800ms}) {
    schedule.want(now + 1ms);
    CHECK(read(false) == expected);
  }
  read(false, 1);
  CHECK(read(true) == 1350ms);
  CHECK(read(false) == 1s);
  schedule.reset_backoff();
  schedule.want(now += 1ms);
  CHECK(read() == 0s);
}

TEST_CASE_FIXTURE(KubeletSchedule, "reads of only what is new never put off a whole read") {
  read();
  const TimePoint start = now;
  const auto is_whole_at = [&](Duration time) {
    schedule.want_partial();
    CHECK(schedule.next(pace) <= start + time);
    const bool is_whole = !schedule.is_partial(pace, start + time);
    schedule.began(pace, start + time);
    return is_whole;
  };
  CHECK_FALSE(is_whole_at(400ms));
  CHECK_FALSE(is_whole_at(800ms));
  CHECK(schedule.next(pace) == start + 1s);
  CHECK(is_whole_at(1s));
  schedule.want(start + 1200ms);
  CHECK(is_whole_at(1200ms));
}

}  // namespace
}  // namespace berth
