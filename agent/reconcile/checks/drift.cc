// A cgroup that differs from an explicit assignment. With no assignment there is no drift, and
// neither is there when the cgroup cannot be read.

#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "model/device_index.h"

namespace berth {
namespace {

constexpr const char* kBerthRepairs =
    "Berth sends it again, unless a placement_blocked or placement_contested finding says why not.";

const char* giver_of(const ContainerView& container) {
  if (!container.cpu_claim.empty()) return "The DRA driver dra.cpu";
  return container.placed_by_berth ? "Berth" : "The kubelet";
}

// CRI-O's shared CPUs must be reserved, or the kubelet would give them to other pods.
bool has_only_shared_cpus_more(const NodeView& view, const ContainerView& container,
                               const CpuSet& expected) {
  const CpuSet& actual = *container.cgroup.cpus;
  const std::optional<CpuSet>& reserved = view.kubelet.settings.reserved_cpus;
  return container.asks_for_shared_cpus && actual.includes(expected) && reserved &&
         reserved->includes(actual - expected);
}

}  // namespace

Findings find_cpuset_drift(const CheckInput& input) {
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    // The kernel leaves out offline CPUs, and cpu_unknown reports those.
    const bool own = !container.cpus.empty();
    const CpuSet& given = own ? container.cpus : pod.pod_level.cpus;
    const CpuSet expected = given & input.view.topology->online;
    const auto& actual = container.cgroup.cpus;
    // A container may run on any part of its pod's pod-level allocation.
    if (expected.empty() || !actual || (own ? *actual == expected : expected.includes(*actual)) ||
        has_only_shared_cpus_more(input.view, container, expected))
      return;
    found.push_back(
        {.subject = ref_of(pod, &container),
         .instance = container.id,
         .message = fmt::format("{} gave {} {}, but its cgroup has {}.", giver_of(container),
                                own ? "it" : "its pod", name_cpus(given), name_cpus(*actual)),
         .remedy =
             container.placed_by_berth
                 ? kBerthRepairs
                 : "Find what else writes cpusets here, such as an NRI plugin or a tuning daemon. "
                   "Restart the container to pin it again: the kubelet will not notice."});
  });
  return found;
}

Findings find_mems_drift(const CheckInput& input) {
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    const NodeSet expected = nodes_of(container.memory);
    const auto& actual = container.cgroup.mems;
    if (expected.empty() || !actual) return;
    // Berth also adds GPU memory for a container that has GPUs which the kubelet did not give it.
    const Topology& topology = *input.view.topology;
    const NodeSet gpu_memory = container.placed_by_berth
                                   ? topology.gpu_memory_nodes("")
                                   : gpu_memory_nodes(container.devices, topology);
    if (actual->includes(expected) && gpu_memory.includes(*actual - expected)) return;
    found.push_back(
        {.subject = ref_of(pod, &container),
         .instance = container.id,
         .message = fmt::format("{} gave it memory on {}, but its cgroup has {}.",
                                giver_of(container), name_nodes(expected), name_nodes(*actual)),
         .remedy =
             container.placed_by_berth
                 ? kBerthRepairs
                 : "Find what else writes cpusets here. Restart the container: the kubelet pins "
                   "memory only at creation."});
  });
  return found;
}

}  // namespace berth
