#pragma once

#include "base/units.h"
#include "providers/noise/cgroup_threads.h"
#include "providers/noise/noise_question.h"

namespace berth {

struct TargetSample {
  CpuSet cpus;
  std::string cgroup;
  std::optional<double> waited_seconds;  // By its cgroup's pressure.
  double throttled_seconds = 0;
  bool hides_threads = false;
  std::optional<std::map<int, ThreadCounters>> threads;
};

// The kernel's counters at one moment.
struct NoiseSample {
  TimePoint time;
  std::map<int, std::uint64_t> arrivals;  // By CPU.
  ProcStat stat;
  std::map<std::string, TargetSample> targets;
};

// It reads the threads of the targets that are `favoured`, and of the others, smallest first, up to
// `thread_budget` in all. `tree` is null without cgroups.
NoiseSample take_noise_sample(const HostRoot& root, const CgroupTree* tree,
                              const std::vector<NoiseTarget>& targets,
                              const std::set<std::string>& favoured, std::size_t thread_budget);

}  // namespace berth
