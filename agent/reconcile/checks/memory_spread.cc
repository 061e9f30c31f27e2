#include "agent/reconcile/checks/memory_spread.h"

#include <algorithm>
#include <cmath>

#include "model/device_index.h"

namespace berth {

MemorySpread spread_of(const BytesByNode& resident, const NodeSet& home,
                       const ContainerView& container, const Topology& topology) {
  // A small process can have most of its pages from before it was pinned, and no harm done.
  constexpr double kLeastFarBytes = 16 * kMiB;
  const NodeSet own_gpu_memory = gpu_memory_nodes(container.devices, topology);
  const SocketSet sockets = topology.sockets_of(topology.home_nodes(home));
  MemorySpread spread;
  double total = 0;
  double far = 0;
  double on_other_sockets = 0;
  for (const auto& [id, bytes] : resident) {
    total += static_cast<double>(bytes);
    const NumaNode* node = topology.find_node(id);
    if (bytes == 0 || home.contains(id) || own_gpu_memory.contains(id)) continue;
    // A node without CPUs counts as the one that it is attached to, unless it is a GPU's memory.
    const bool is_gpus = node != nullptr && !node->gpu_address.empty();
    const NodeSet attached = node != nullptr ? topology.nodes_of(node->nearby_cpus) : NodeSet();
    if (!is_gpus && attached.intersects(home)) continue;
    if (is_gpus) spread.foreign_gpu_nodes.insert(id);
    far += static_cast<double>(bytes);
    if (!topology.sockets_of(attached).intersects(sockets))
      on_other_sockets += static_cast<double>(bytes);
  }
  if (far < kLeastFarBytes || !has_memory(topology, home)) return {};
  spread.far_share = far / total;
  spread.other_socket_share = on_other_sockets / total;
  return spread;
}

bool has_memory(const Topology& topology, const NodeSet& nodes) {
  return std::ranges::any_of(topology.nodes, [&](const NumaNode& node) {
    return nodes.contains(node.id) && node.has_memory();
  });
}

long rough_percent(double share) { return std::lround(share * 20) * 5; }

}  // namespace berth
