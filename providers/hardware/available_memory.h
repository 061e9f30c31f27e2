#pragma once

#include <map>

#include "base/os/host_root.h"
#include "model/topology.h"

namespace berth {

// By node id, what a container could be given now: free and reclaimable memory, and free hugepages.
// What cannot be read is absent.
std::map<int, MemoryAmounts> read_available_memory(const HostRoot& root, const Topology& topology);

}  // namespace berth
