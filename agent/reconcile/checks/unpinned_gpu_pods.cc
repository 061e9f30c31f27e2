// Finds what slows a container that holds a GPU and has no CPUs of its own, as most such containers
// have not. numa_misaligned and remote_memory judge the pinned ones.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/memory_spread.h"
#include "agent/reconcile/gpu_use.h"

namespace berth {
namespace {

bool is_unpinned(const PodView& pod, const ContainerView& container) {
  return container.cpus.empty() && pod.pod_level.cpus.empty();
}

// Calls visit(pod, container, its GPUs) for each container that has some.
template <typename Visit>
void for_each_gpu_holder(const NodeView& view, const Visit& visit) {
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    const std::vector<const DeviceRef*> gpus = gpus_of(view, container);
    if (!gpus.empty()) visit(pod, container, gpus);
  });
}

// How the container could come to run beside its GPU.
std::string way_to_pin(const NodeView& view) {
  const KubeletSettings& kubelet = view.kubelet.settings;
  const std::string guaranteed =
      "Make the pod Guaranteed with whole CPUs, so that it gets CPUs beside its GPU";
  if (view.enforcement.mode == Mode::kEnforce ||
      (kubelet.cpu_policy == "static" && kubelet.topology_policy != "none"))
    return guaranteed + '.';
  return guaranteed +
         ". That also takes the kubelet's static CPU policy with a "
         "topologyManagerPolicy other than none, or Berth's enforcement.";
}

// Whether its cpuset is a pool that it shares, and not one that something else has given it.
bool runs_in_a_pool(const NodeView& view, const CpuSet& cpus) {
  return view.kubelet.shared_cpus == cpus ||
         std::ranges::any_of(view.enforcement.pools,
                             [&](const auto& pool) { return pool.second == cpus; });
}

}  // namespace

Findings find_gpu_cpuset_distant(const CheckInput& input) {
  const NodeView& view = input.view;
  const Topology& topology = *view.topology;
  Findings found;
  for_each_gpu_holder(view, [&](const PodView& pod, const ContainerView& container,
                                const auto& gpus) {
    if (!is_unpinned(pod, container) || !container.cgroup.cpus) return;
    const NodeSet cpu_nodes = topology.nodes_of(*container.cgroup.cpus);
    const NodeSet memory_nodes = topology.home_nodes(container.cgroup.mems.value_or(NodeSet()));
    for (const DeviceRef* gpu : gpus) {
      const NodeSet homes = topology.home_nodes(gpu->nodes);
      if (homes.empty() || cpu_nodes.empty()) continue;
      const bool cpus_are_far = !cpu_nodes.intersects(homes);
      const bool memory_is_far =
          !memory_nodes.empty() && !memory_nodes.intersects(homes) && has_memory(topology, homes);
      if (!cpus_are_far && !memory_is_far) continue;
      const NodeSet& allowed = cpus_are_far ? cpu_nodes : memory_nodes;
      const bool across = !topology.sockets_of(allowed).intersects(topology.sockets_of(homes));
      const bool is_pool = cpus_are_far && runs_in_a_pool(view, *container.cgroup.cpus);
      found.push_back(
          {.severity = across ? Severity::kWarning : Severity::kInfo,
           .subject = ref_of(pod, &container),
           .instance = container.id,
           .message =
               fmt::format("Its {} allows {} only on {}, but its GPU {} is on {} ({}).",
                           is_pool ? "shared pool" : "cpuset", cpus_are_far ? "CPUs" : "memory",
                           name_nodes(allowed), name_of_gpu(*gpu), name_nodes(homes),
                           across ? "across sockets" : "within one socket"),
           .remedy =
               is_pool
                   ? "Move a pinned pod off the GPU's NUMA node, so that the pool gets CPUs there."
                   : "Find what set the cpuset, such as an NRI plugin or a tuning daemon, and have "
                     "it follow the GPU or leave the pod alone. Then recreate the pod."});
      return;
    }
  });
  return found;
}

Findings find_gpu_remote_memory(const CheckInput& input) {
  const Topology& topology = *input.view.topology;
  Findings found;
  for_each_gpu_holder(input.view, [&](const PodView& pod, const ContainerView& container,
                                      const auto& gpus) {
    const auto usage = input.readings.usage->containers.find(container.id);
    const NodeSet homes = home_nodes_of(gpus, topology);
    if (!is_unpinned(pod, container) || usage == input.readings.usage->containers.end()) return;
    BytesByNode resident = usage->second.anonymous;
    for (const auto& [type, by_node] : usage->second.hugepages) {
      for (const auto& [node, bytes] : by_node) resident[node] += bytes;
    }
    const MemorySpread spread = spread_of(resident, homes, container, topology);
    if (spread.far_share <= input.settings.remote_memory_share) return;
    found.push_back(
        // The kernel spreads a process that nothing pins, so up to half is only chance.
        {.severity = spread.other_socket_share > 0.5 ? Severity::kWarning : Severity::kInfo,
         .subject = ref_of(pod, &container),
         .instance = container.id,
         .message = fmt::format("Its GPU{} on {}, but about {}% of its memory is far from there.",
                                gpus.size() == 1 ? " is" : "s are", name_nodes(homes),
                                rough_percent(spread.far_share)),
         .remedy = way_to_pin(input.view) + " Or bind the process there itself, with numactl."});
  });
  return found;
}

Findings find_gpu_throttled(const CheckInput& input) {
  // Ten seconds of running, so that the burst of a start does not decide.
  constexpr std::uint64_t kFewestPeriods = 100;
  constexpr double kNoticeable = 0.1;
  constexpr double kHarmful = 0.25;
  Findings found;
  for_each_gpu_holder(
      input.view, [&](const PodView& pod, const ContainerView& container, const auto&) {
        const auto usage = input.readings.usage->containers.find(container.id);
        // For Berth's own placements there is exclusive_throttled.
        if (usage == input.readings.usage->containers.end() || container.placed_by_berth) return;
        const Throttling throttling = usage->second.throttling.value_or(Throttling());
        if (throttling.periods < kFewestPeriods) return;
        const double share = static_cast<double>(throttling.throttled_periods) /
                             static_cast<double>(throttling.periods);
        if (share < kNoticeable) return;
        found.push_back({.severity = share >= kHarmful ? Severity::kWarning : Severity::kInfo,
                         .subject = ref_of(pod, &container),
                         .instance = container.id,
                         .message = fmt::format(
                             "It holds a GPU, and its CPU limit has throttled it in about {}% of "
                             "the periods since it started. The GPU waits meanwhile.",
                             rough_percent(share)),
                         .remedy = is_unpinned(pod, container)
                                       ? "Raise or remove its CPU limit, or give it fewer threads."
                                       : kLiftQuotaRemedy});
      });
  return found;
}

}  // namespace berth
