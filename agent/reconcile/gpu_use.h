#pragma once

// Which GPUs are in use, which are free, and which of those no pod could use well.

#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"

namespace berth {

// One of the container's ids for each GPU that it holds.
std::vector<const DeviceRef*> gpus_of(const NodeView& view, const ContainerView& container);
// The NUMA nodes whose CPUs are beside one of these.
NodeSet home_nodes_of(const std::vector<const DeviceRef*>& gpus, const Topology& topology);

// One offered id for each GPU that no pod holds any part of, and that is not known to be unhealthy.
std::vector<const DeviceRef*> free_gpus(const NodeView& view);

// The CPUs that the kubelet or Berth could still give to one container. Nothing if neither pins.
std::optional<CpuSet> unassigned_cpus(const NodeView& view);

// Free GPUs whose NUMA nodes have nothing left to run a pinned container on.
struct StrandedGpus {
  NodeSet nodes;
  bool lacks_cpus = false;
  bool lacks_memory = false;
  std::vector<const DeviceRef*> gpus;
};

std::vector<StrandedGpus> stranded_gpus(const NodeView& view);

// The GPU's PCI address, or else its id.
const std::string& name_of_gpu(const DeviceRef& gpu);

}  // namespace berth
