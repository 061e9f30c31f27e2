// Berth offers CPU tokens, and the kubelet cannot align devices with them.

#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"

namespace berth {

Findings find_steering_ineffective(const CheckInput& input) {
  const NodeView& view = input.view;
  std::string cpu_resource;
  std::set<std::string> without_hints;
  for (const DeviceRef& device : view.allocatable_devices) {
    if (is_cpu_token(device)) cpu_resource = device.resource;
    // A resource such as /dev/kvm is on no NUMA node, and so has no hint to give.
    if (device.plugin_nodes.empty() && (!device.nodes.empty() || is_gpu_resource(device.resource)))
      without_hints.insert(device.resource);
  }
  if (cpu_resource.empty() || view.topology->nodes_of(view.topology->online).size() < 2) return {};

  if (view.kubelet.settings.topology_policy == "none")
    return {{.message = fmt::format(
                 "The kubelet's topology policy is none, so it aligns no device with {}.",
                 cpu_resource),
             .remedy =
                 "Set its topologyManagerPolicy to best-effort, restricted or single-numa-node."}};
  Findings found;
  for (const std::string& resource : without_hints)
    found.push_back({.instance = resource,
                     .message = fmt::format("The device plugin of {} reports no NUMA nodes, so the "
                                            "kubelet cannot align those devices with {}.",
                                            resource, cpu_resource),
                     .remedy = "Have that plugin report its devices' topology."});
  return found;
}

}  // namespace berth
