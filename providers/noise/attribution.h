#pragma once

// From two samples to what a container has lost, and why. It does no I/O.

#include "model/noise.h"
#include "providers/noise/noise_sample.h"

namespace berth {

struct MeasuredNoise {
  ContainerNoise noise;
  double throttled_seconds = 0;
  double own_arrivals_per_second = 0;
};

// Nothing unless both samples have the target, with the same CPUs and cgroup.
std::optional<MeasuredNoise> noise_between(const NoiseSample& before, const NoiseSample& after,
                                           const std::string& target);

// For a container that has lost time: sets the cause, and those of the suspects that were on its
// CPUs.
void attribute_loss(const std::vector<NoisyTask>& suspects, MeasuredNoise& measured);

}  // namespace berth
