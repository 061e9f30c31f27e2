#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "demo/story.h"
#include "model/units.h"

namespace berth::test {

using demo::kFullNode;

inline double milliseconds(Duration duration) { return to_seconds(duration) * 1000; }

inline void report(std::string_view figure, double value, std::string_view unit,
                   std::optional<double> target = {}) {
  fmt::print(
      "  {:44}{:8.2f} {:6}{}\n", figure, value, unit,
      target ? fmt::format("target {:g}: {}", *target, value <= *target ? "met" : "MISSED") : "");
  std::fflush(stdout);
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

// The policies' speed and quality.
void measure_policies();
// How soon a new container is answered for.
void measure_enforcement();

}  // namespace berth::test
