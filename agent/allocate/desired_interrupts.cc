#include "agent/allocate/desired_interrupts.h"

#include "agent/reconcile/checks/cpu_holders.h"

namespace berth::allocate {
namespace {

bool is_left_to_cri_o(const CpuHolder& holder, const RuntimeReading* runtime) {
  const RuntimePod* pod = runtime != nullptr && runtime->runtime.is_cri_o()
                              ? runtime->find_pod(holder.pod->ref.uid)
                              : nullptr;
  if (pod == nullptr) return false;
  const std::set<std::string>& containers = pod->annotation_facts.without_interrupts;
  return containers.contains("") ||
         (holder.container != nullptr && containers.contains(holder.container->name));
}

}  // namespace

DesiredInterrupts desired_interrupts(const NodeState& node,
                                     const std::vector<Pattern>& to_own_cpus) {
  const Topology& topology = *node.view->topology;
  DesiredInterrupts desired{.quiet = cpus_kept_quiet(*node.view) & topology.online};
  desired.destinations = topology.online - desired.quiet - topology.isolated.value_or(CpuSet());
  for (const NumaNode& numa_node : topology.nodes)
    desired.numa_nodes[numa_node.id] = numa_node.nearby_cpus;
  for (const CpuHolder& holder : cpu_holders(*node.view)) {
    if (is_left_to_cri_o(holder, node.readings.runtime.get())) {
      desired.quiet -= holder.cpus;
    } else if (matches_any(to_own_cpus, holder.pod->ref.str())) {
      for (const std::string& address : holder.devices())
        desired.own_cpus[address] |= holder.cpus & topology.online;
    }
  }
  return desired;
}

}  // namespace berth::allocate
