#pragma once

#include "base/units.h"
#include "model/noise.h"
#include "providers/noise/cgroup_threads.h"
#include "providers/noise/noise_question.h"

namespace berth {

// The threads of others that have been seen on disturbed CPUs. Going through all threads is dear,
// so those that it finds are followed from then on.
class Suspects {
 public:
  explicit Suspects(HostRoot root) : root_(std::move(root)) {}

  // Adds each thread whose last CPU is one of a disturbed target's, unless it is the target's own.
  void search(const CgroupTree& tree, const std::vector<const NoiseTarget*>& disturbed,
              const NoiseQuestion& question);
  // What each has done since it was found, or since the last call, by CPU. It forgets those that
  // have not run, and those of other CPUs than these.
  std::vector<NoisyTask> take_activity(const CpuSet& cpus);

 private:
  struct Suspect {
    NoisyTask task;
    std::uint64_t start_time = 0;
    TimePoint since;
    ThreadCounters counters;
  };

  void consider(int thread, const CpuSet& cpus, const NoiseQuestion& question);

  HostRoot root_;
  std::map<int, Suspect> by_thread_;
};

}  // namespace berth
