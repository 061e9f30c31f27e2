#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/units.h"
#include "demo/story.h"

namespace berth::test {

using demo::kFullNode;

inline double milliseconds(Duration duration) { return to_seconds(duration) * 1000; }

// Tells whether the target is met, if there is one.
inline bool report(std::string_view figure, double value, std::string_view unit,
                   std::optional<double> target = {}) {
  fmt::print(
      "  {:48}{:9.2f} {:6}{}\n", figure, value, unit,
      target ? fmt::format("target {:g}: {}", *target, value <= *target ? "met" : "MISSED") : "");
  std::fflush(stdout);
  return value <= target.value_or(value);
}

inline Duration percentile(std::vector<Duration> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(static_cast<std::size_t>(share * static_cast<double>(samples.size() - 1)));
}

template <typename Action>
Duration timed(const Action& action) {
  const TimePoint start = Clock::now();
  action();
  return Clock::now() - start;
}

void measure_steady_state(Duration length);
void measure_dra(Duration length);
void measure_noise(Duration length);
void measure_everything(Duration length);
void measure_new_pod();
void measure_load();
void measure_serving();
void measure_scaling();
void measure_reactions();
void measure_enforcement();
void measure_fleet();
void measure_plans();
void measure_policies();
bool soak(Duration length);

}  // namespace berth::test
