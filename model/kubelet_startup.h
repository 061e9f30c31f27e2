#pragma once

// A starting kubelet validates its checkpoints against its settings and the machine. Each problem
// is a clause for a sentence.

#include <string>
#include <vector>

#include "model/kubelet.h"
#include "model/topology.h"

namespace berth {

// The settings' reserved CPUs must be filled in if the kubelet picks them itself.
std::vector<std::string> checkpoint_problems(const CpuCheckpoint& checkpoint,
                                             const KubeletSettings& settings,
                                             const Topology& topology);
std::vector<std::string> checkpoint_problems(const MemoryCheckpoint& checkpoint,
                                             const KubeletSettings& settings,
                                             const Topology& topology);

}  // namespace berth
