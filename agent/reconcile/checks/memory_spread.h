#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Shares of a container's resident memory, by where it lies. They are all zero if too little is far
// to matter, or if there is nowhere nearer to be.
struct MemorySpread {
  double far_share = 0;
  double other_socket_share = 0;
  NodeSet foreign_gpu_nodes;  // Those far nodes that are the memory of a GPU it does not hold.
};

// `home` has the NUMA nodes where the memory belongs.
MemorySpread spread_of(const BytesByNode& resident, const NodeSet& home,
                       const ContainerView& container, const Topology& topology);

// A NUMA node can have CPUs and no memory.
bool has_memory(const Topology& topology, const NodeSet& nodes);
// To the nearest five, so that a finding does not change with every reading.
long rough_percent(double share);

}  // namespace berth
