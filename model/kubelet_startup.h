#pragma once

// What keeps a kubelet from starting. It validates its settings, and then its checkpoints against
// those settings and the machine. Each problem is a clause for a sentence.

#include <string>
#include <vector>

#include "model/kubelet.h"
#include "model/topology.h"

namespace berth {

// Judges only the settings that are known.
std::vector<std::string> cpu_settings_problems(const KubeletSettings& settings,
                                               const Topology& topology);
std::vector<std::string> memory_settings_problems(const KubeletSettings& settings,
                                                  const Topology& topology);
std::vector<std::string> topology_settings_problems(const KubeletSettings& settings,
                                                    const Topology& topology);

// The settings' reserved CPUs must be filled in if the kubelet picks them itself.
std::vector<std::string> checkpoint_problems(const CpuCheckpoint& checkpoint,
                                             const KubeletSettings& settings,
                                             const Topology& topology);
std::vector<std::string> checkpoint_problems(const MemoryCheckpoint& checkpoint,
                                             const KubeletSettings& settings,
                                             const Topology& topology);

}  // namespace berth
