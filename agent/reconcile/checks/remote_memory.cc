#include <fmt/format.h>

#include <cmath>

#include "agent/reconcile/checks/check.h"

namespace berth {
namespace {

// A small process can have most of its pages from before it was pinned, and no harm done.
constexpr std::uint64_t kSmallestRemote = 16 * kMiB;

// A node can have CPUs and no memory, and then there is nowhere nearer to be.
std::uint64_t capacity_of(const Topology& topology, const NodeSet& ids) {
  std::uint64_t bytes = 0;
  for (const NumaNode& node : topology.nodes) {
    const auto memory = node.memory.find(std::string(kMemoryResource));
    if (ids.contains(node.id) && memory != node.memory.end()) bytes += memory->second;
  }
  return bytes;
}

}  // namespace

Findings find_remote_memory(const CheckInput& input) {
  const Topology& topology = *input.view.topology;
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    const auto usage = input.readings.usage->containers.find(container.id);
    NodeSet own = topology.nodes_of(container.cpus) | nodes_of(container.memory);
    if (own.empty()) own = topology.nodes_of(pod.pod_level.cpus) | nodes_of(pod.pod_level.memory);
    if (own.empty() || usage == input.readings.usage->containers.end()) return;
    std::uint64_t total = 0;
    std::uint64_t remote = 0;
    for (const auto& [node, bytes] : usage->second.anonymous) {
      const NumaNode* known = topology.find_node(node);
      const bool near = own.contains(node) ||
                        (known != nullptr && topology.nodes_of(known->nearby_cpus).intersects(own));
      total += bytes;
      remote += near ? 0 : bytes;
    }
    if (remote < kSmallestRemote || capacity_of(topology, own) == 0) return;
    const double share = static_cast<double>(remote) / static_cast<double>(total);
    if (share <= input.settings.remote_memory_share) return;
    // Rounded, so that the finding does not change with every reading.
    found.push_back(
        {.subject = ref_of(pod, &container),
         .instance = container.id,
         .message =
             fmt::format("It is pinned to {}, but about {}% of its anonymous memory is elsewhere.",
                         name_nodes(own), std::lround(share * 20) * 5),
         .remedy = "Free memory on its nodes and restart it. The kubelet's memoryManagerPolicy "
                   "Static keeps a Guaranteed pod's memory beside its CPUs."});
  });
  return found;
}

}  // namespace berth
