#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"

namespace berth {

Findings find_cpu_unknown(const CheckInput& input) {
  const NodeView& view = input.view;
  const Topology& topology = *view.topology;
  Findings found;
  CpuSet reported;
  const auto examine = [&](const PodView* pod, const ContainerView* container, const CpuSet& cpus,
                           const std::vector<std::int64_t>& impossible) {
    const CpuSet unknown = cpus - topology.online;
    std::vector<std::string> parts;
    if (unknown.intersects(topology.offline))
      parts.push_back(name_cpus(unknown & topology.offline) + " (offline)");
    if (!topology.offline.includes(unknown))
      parts.push_back(name_cpus(unknown - topology.offline) + " (absent)");
    for (const std::int64_t cpu : impossible) parts.push_back(fmt::format("CPU {} (absent)", cpu));
    if (parts.empty()) return;
    reported |= unknown;
    found.push_back(
        {.subject = pod != nullptr ? ref_of(*pod, container) : ContainerRef(),
         .message = fmt::format("The kubelet {} {}.", pod != nullptr ? "has given it" : "offers",
                                name_some(parts)),
         .remedy = "Bring the CPUs online; or drain the node, stop the kubelet, delete its "
                   "cpu_manager_state and start it again."});
  };
  for (const PodView& pod : view.pods) {
    if (!pod.is_active()) continue;
    for (const ContainerView& container : pod.containers) {
      examine(&pod, &container, container.cpus, container.impossible_cpus);
    }
    examine(&pod, nullptr, pod.pod_level.cpus - reported, pod.pod_level.impossible_cpus);
  }
  if (view.allocatable) {
    const Holdings& offered = view.allocatable->holdings;
    examine(nullptr, nullptr, offered.cpus - reported, offered.impossible_cpus);
  }
  return found;
}

}  // namespace berth
