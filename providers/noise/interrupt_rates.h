#pragma once

#include <map>
#include <vector>

#include "base/os/host_root.h"
#include "base/units.h"
#include "model/noise.h"

namespace berth {

// Tells how often each interrupt has fired on exclusive CPUs. /proc/interrupts would too, but runs
// to megabytes on a large machine.
class InterruptRates {
 public:
  explicit InterruptRates(HostRoot root) : root_(std::move(root)) {}

  // The counts are those of ProcStat. The result has only numbers, CPUs and rates.
  std::vector<NoisyInterrupt> between(const std::vector<std::uint32_t>& before,
                                      const std::vector<std::uint32_t>& after, double seconds,
                                      const CpuSet& cpus);

 private:
  struct Known {
    CpuSet cpus;  // Where it is delivered.
    TimePoint valid_until;
    // Only for one that may be delivered to several CPUs.
    std::vector<std::uint32_t> counts_by_cpu;
  };

  // The part of the interrupts since the last call that each CPU took.
  std::map<int, double> shares_by_cpu(int number, Known& known) const;

  HostRoot root_;
  std::map<int, Known> known_;
};

}  // namespace berth
