#include "providers/noise/interrupt_rates.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "providers/pci/interrupts.h"

namespace berth {

std::map<int, double> InterruptRates::shares_by_cpu(int number, Known& known) const {
  if (known.cpus.size() == 1) return {{known.cpus.first(), 1}};
  const std::string text =
      read_attribute(root_.path(fmt::format("/sys/kernel/irq/{}/per_cpu_count", number)))
          .value_or("");
  std::vector<std::uint32_t> counts;
  for (const std::string_view count : split(text, ','))
    counts.push_back(parse_number<std::uint32_t>(count).value_or(0));
  // The first time, the counts since boot stand in.
  known.counts_by_cpu.resize(counts.size());
  std::map<int, double> shares;
  double all = 0;
  for (int cpu = 0; cpu < std::ssize(counts); ++cpu) {
    if (const std::uint32_t more = counts[cpu] - known.counts_by_cpu[cpu]; more > 0)
      all += shares[cpu] = more;
  }
  for (auto& [cpu, share] : shares) share /= all;
  known.counts_by_cpu = std::move(counts);
  return shares;
}

std::vector<NoisyInterrupt> InterruptRates::between(const std::vector<std::uint32_t>& before,
                                                    const std::vector<std::uint32_t>& after,
                                                    double seconds, const CpuSet& cpus) {
  // Where a rare interrupt goes is looked up only now and then, since a node has thousands.
  constexpr double kRare = 10;
  constexpr std::chrono::seconds kRareOnesAreValid(200);
  const TimePoint now = Clock::now();
  std::vector<NoisyInterrupt> found;
  for (int number = 0; number < std::ssize(after); ++number) {
    const std::uint32_t earlier = number < std::ssize(before) ? before[number] : 0;
    std::uint32_t fired = after[number] - earlier;
    // A count that has fallen by little has not wrapped: its number has gone to another device.
    if (fired > INT32_MAX) fired = after[number];
    if (fired == 0) continue;
    const double rate = fired / seconds;
    Known& known = known_[number];
    if (rate >= kRare || now >= known.valid_until) {
      known.cpus = cpus_of_interrupt(root_, number);
      known.valid_until =
          now + kRareOnesAreValid + std::chrono::seconds(number % kRareOnesAreValid.count());
    }
    if (!known.cpus.intersects(cpus)) continue;
    for (const auto& [cpu, share] : shares_by_cpu(number, known)) {
      if (cpus.contains(cpu))
        found.push_back({.number = number, .cpu = cpu, .per_second = rate * share});
    }
  }
  return found;
}

}  // namespace berth
