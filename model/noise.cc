#include "model/noise.h"

#include <fmt/format.h>

#include <algorithm>

namespace berth {
namespace {

std::string format_rate(double per_second) {
  return fmt::format("{:.{}f}", per_second, per_second < 10 ? 1 : 0);
}

bool has_disturbed_of(const NoiseReading& whole, const NoiseReading& part) {
  return std::ranges::all_of(part.containers, [&](const auto& entry) {
    const auto same = whole.containers.find(entry.first);
    return !entry.second.is_disturbed() ||
           (same != whole.containers.end() && same->second == entry.second);
  });
}

}  // namespace

std::string NoisyTask::str() const {
  const bool name_says_all = kind == Kind::kKernel || name == command + ".service";
  const std::string busy =
      run_share < 0.05 ? "" : fmt::format(" and {:.0f}% of the time", 100 * run_share);
  return fmt::format("{}{}, {} times a second{}", name,
                     name_says_all ? "" : fmt::format(" ({}, pid {})", command, pid),
                     format_rate(arrivals_per_second), busy);
}

std::string NoisyInterrupt::str() const {
  return fmt::format("IRQ {}{}{}, {} a second{}{}", number, name.empty() ? "" : " ", name,
                     format_rate(per_second), is_own ? " (its own device)" : "",
                     is_managed ? " (managed)" : "");
}

bool NoiseReading::operator==(const NoiseReading& other) const {
  return missing == other.missing && has_interrupt_counts == other.has_interrupt_counts &&
         has_waits == other.has_waits && has_disturbed_of(*this, other) &&
         has_disturbed_of(other, *this);
}

}  // namespace berth
