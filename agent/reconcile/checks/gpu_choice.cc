// Finds faults in which GPUs were given out, and which were left.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/gpu_use.h"
#include "base/text.h"

namespace berth {
namespace {

using Gpus = std::vector<const DeviceRef*>;

std::string name_gpus(const Gpus& gpus) {
  std::vector<std::string> names;
  for (const DeviceRef* gpu : gpus) names.push_back(name_of_gpu(*gpu));
  return (gpus.size() == 1 ? "GPU " : "GPUs ") + name_some(names);
}

// Leaves out a GPU whose socket is unknown.
std::map<int, Gpus> by_socket(const Gpus& gpus, const Topology& topology) {
  std::map<int, Gpus> sockets;
  for (const DeviceRef* gpu : gpus) {
    const SocketSet own = topology.sockets_of(topology.home_nodes(gpu->nodes));
    if (own.size() == 1) sockets[own.first()].push_back(gpu);
  }
  return sockets;
}

// Such GPUs reach each other without the link between the sockets.
bool have_own_links(const Gpus& gpus, const NodeView& view) {
  return std::ranges::all_of(gpus, [&](const DeviceRef* gpu) {
    const Device* hardware = view.hardware_of(*gpu);
    return hardware != nullptr &&
           (!hardware->gpu.nvlinks.empty() || !hardware->gpu.xgmi_hive.empty());
  });
}

// The kubelet refuses a pod only for a shortage that its Topology Manager has hints about. There
// are none for DRA's devices, and none for what Berth pins, unless Berth offers CPU tokens.
bool kubelet_would_refuse(const StrandedGpus& stranded, const CheckInput& input) {
  const KubeletSettings& kubelet = input.view.kubelet.settings;
  const bool is_strict =
      kubelet.topology_policy == "restricted" || kubelet.topology_policy == "single-numa-node";
  const bool has_cpu_hints = kubelet.cpu_policy != "none" || !input.settings.cpu_resource.empty();
  const bool has_memory_hints = kubelet.memory_policy != "None";
  return is_strict && !stranded.gpus[0]->from_dra &&
         ((stranded.lacks_cpus && has_cpu_hints) || (stranded.lacks_memory && has_memory_hints));
}

const char* way_to_keep_together(const DeviceRef& gpu, const KubeletSettings& kubelet) {
  if (gpu.from_dra)
    return "The scheduler chooses claimed devices. Give the claim a matchAttribute constraint on "
           "the "
           "driver's NUMA node or on resource.kubernetes.io/pcieRoot, and recreate the pod.";
  return kubelet.topology_policy.value_or("none") == "none"
             ? "Set the kubelet's topologyManagerPolicy to best-effort or stricter, which keeps a "
               "container's devices together in any QoS class. Then recreate the pod."
             : "Recreate the pod while those GPUs are free.";
}

}  // namespace

Findings find_gpus_across_sockets(const CheckInput& input) {
  const NodeView& view = input.view;
  std::optional<std::map<int, Gpus>> free;
  Findings found;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (container.devices.size() < 2) return;
    const Gpus gpus = gpus_of(view, container);
    std::map<int, Gpus> held = by_socket(gpus, *view.topology);
    const std::size_t sockets = held.size();
    if (sockets < 2) return;
    if (!free) free = by_socket(free_gpus(view), *view.topology);
    for (auto [socket, nearer] : *free) {
      std::erase_if(nearer,
                    [&](const DeviceRef* gpu) { return gpu->resource != gpus[0]->resource; });
      if (held[socket].size() + nearer.size() < gpus.size()) continue;
      found.push_back(
          {.severity = have_own_links(gpus, view) ? Severity::kInfo : Severity::kWarning,
           .subject = ref_of(pod, &container),
           .message = fmt::format("Its {} are on {} sockets, though socket {} has room for them "
                                  "all: {} there {} free.",
                                  name_gpus(gpus), sockets, socket, name_gpus(nearer),
                                  nearer.size() == 1 ? "is" : "are"),
           .remedy = way_to_keep_together(*gpus[0], view.kubelet.settings)});
      return;
    }
  });
  return found;
}

Findings find_gpu_stranded(const CheckInput& input) {
  Findings found;
  for (const StrandedGpus& stranded : stranded_gpus(input.view)) {
    const bool refuses = kubelet_would_refuse(stranded, input);
    const char* lack = stranded.lacks_cpus ? "CPUs" : "memory";
    if (stranded.lacks_cpus && stranded.lacks_memory) lack = "CPUs or memory";
    found.push_back(
        {.severity = refuses ? Severity::kWarning : Severity::kInfo,
         .instance = stranded.nodes.str(),
         .message = fmt::format("The free {} {} stranded: {} has no {} left to give, so {}.",
                                name_gpus(stranded.gpus), stranded.gpus.size() == 1 ? "is" : "are",
                                name_nodes(stranded.nodes), lack,
                                refuses ? "the kubelet refuses a pinned pod that would get one"
                                        : "a pinned pod that gets one runs far from it"),
         .remedy =
             "Move or shrink a pinned pod of that NUMA node, first one that holds no GPU. Size "
             "pods so that each GPU keeps its share of the NUMA node's CPUs and memory."});
  }
  return found;
}

}  // namespace berth
