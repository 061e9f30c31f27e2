#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/memory_spread.h"

namespace berth {
namespace {

const char* remedy_for_remote_memory(const NodeView& view, const ContainerView& container) {
  if (!container.memory.empty())
    return "Restart it. Its memory is pinned, so those pages date from before the pin, or its "
           "cpuset "
           "has been changed.";
  if (container.placed_by_berth)
    return "Free memory on its NUMA nodes and restart it. `berth explain` says why its memory is "
           "not "
           "pinned.";
  return view.kubelet.settings.memory_policy == "Static"
             ? "Recreate the pod, so that the kubelet pins its memory too."
             : "Free memory on its NUMA nodes and restart it. The kubelet's memoryManagerPolicy "
               "Static "
               "keeps a Guaranteed pod's memory beside its CPUs.";
}

}  // namespace

Findings find_remote_memory(const CheckInput& input) {
  const Topology& topology = *input.view.topology;
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    NodeSet own = topology.nodes_of(container.cpus) | nodes_of(container.memory);
    if (own.empty()) own = topology.nodes_of(pod.pod_level.cpus) | nodes_of(pod.pod_level.memory);
    if (own.empty()) return;
    const auto usage = input.readings.usage->containers.find(container.id);
    if (usage == input.readings.usage->containers.end()) return;
    const MemorySpread spread = spread_of(usage->second.anonymous, own, container, topology);
    if (spread.far_share <= input.settings.remote_memory_share) return;
    std::string message =
        fmt::format("It is pinned to {}, but about {}% of its anonymous memory is elsewhere.",
                    name_nodes(own), rough_percent(spread.far_share));
    if (!spread.foreign_gpu_nodes.empty())
      message += fmt::format(" It takes memory on {} from a GPU that it does not hold.",
                             name_nodes(spread.foreign_gpu_nodes));
    found.push_back({.subject = ref_of(pod, &container),
                     .instance = container.id,
                     .message = std::move(message),
                     .remedy = remedy_for_remote_memory(input.view, container)});
  });
  return found;
}

}  // namespace berth
