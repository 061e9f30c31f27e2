#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Capacity, allocatable and assigned for each node and resource, sorted. A device on several
// nodes counts on each; those on none come last.
std::vector<NumaResource> count_resources(const NodeView& view);

// Splits a block among its NUMA nodes, since the kubelet reports only the total. Like the kubelet,
// it fills the nodes in id order, each up to its `room`.
BytesByNode spread(const MemoryBlock& block, const BytesByNode& room);

}  // namespace berth
