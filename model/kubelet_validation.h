#pragma once

// Which settings keep a kubelet from starting.

#include <array>
#include <string>
#include <vector>

#include "model/kubelet.h"
#include "model/topology.h"

namespace berth {

// The newest kubelet whose rules Berth knows is 1.36.
inline constexpr int kNewestKubelet = 36;

// The pairs of CPU policy options that the kubelet refuses together.
inline constexpr std::array<std::pair<const char*, const char*>, 4> kClashingCpuOptions = {{
    {"distribute-cpus-across-cores", "full-pcpus-only"},
    {"distribute-cpus-across-cores", "distribute-cpus-across-numa"},
    {"distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache"},
    {"prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"},
}};

// Judges only the settings that are known. Each problem is a clause for a sentence.
std::vector<std::string> settings_problems(const KubeletSettings& settings,
                                           const Topology& topology);

}  // namespace berth
