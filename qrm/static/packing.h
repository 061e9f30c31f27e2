#pragma once

// The kubelet's two ways of choosing CPUs. `available` must have as many as are wanted.

#include "qrm/static/static.h"

namespace berth::qrm {

CpuSet pack_cpus(const Machine& machine, const CpuSet& available, int wanted,
                 const CpuOptions& options);

// distribute-cpus-across-numa.
CpuSet spread_cpus(const Machine& machine, const CpuSet& available, int wanted,
                   const CpuOptions& options, Budget& budget);

// The positions of the nodes that have any of these CPUs, in the order in which packing tries them.
std::vector<int> packing_order(const Machine& machine, const CpuSet& available);

}  // namespace berth::qrm
