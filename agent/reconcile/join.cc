#include "agent/reconcile/join.h"

#include <algorithm>

#include "agent/reconcile/accounting.h"
#include "agent/reconcile/api_join.h"
#include "agent/reconcile/claim_join.h"
#include "agent/reconcile/hami_join.h"
#include "agent/reconcile/kubelet_join.h"
#include "agent/reconcile/placement_join.h"
#include "agent/reconcile/runtime_join.h"
#include "model/device_index.h"

namespace berth {
namespace {

void locate(const Device* hardware, const Topology& topology, DeviceRef& device) {
  for (const std::int64_t node : device.plugin_nodes) {
    if (is_valid_id(node) && topology.find_node(static_cast<int>(node)) != nullptr) {
      device.nodes.insert(static_cast<int>(node));
    }
  }
  if (hardware == nullptr) return;
  device.pci_address = hardware->pci_address;
  if (hardware->nodes.empty()) return;
  // The plugin may narrow down the hardware's NUMA nodes, but may not contradict them.
  device.nodes =
      device.nodes.intersects(hardware->nodes) ? device.nodes & hardware->nodes : hardware->nodes;
}

std::vector<DeviceRef> resolve(const Holdings& holdings, const Topology& topology,
                               const DeviceIndex& index) {
  std::vector<DeviceRef> devices;
  devices.reserve(holdings.devices.size());
  for (const DeviceRef& given : holdings.devices) {
    devices.push_back(given);
    locate(index.resolve(given.id), topology, devices.back());
  }
  return devices;
}

std::optional<Alignment> alignment_of(const ContainerView& container, const Topology& topology) {
  NodeSet nodes =
      topology.nodes_of(container.cpus) | topology.home_nodes(nodes_of(container.memory));
  if (nodes.empty()) return std::nullopt;
  for (const DeviceRef& device : container.devices) {
    const NodeSet homes = topology.home_nodes(device.nodes);
    if (!homes.intersects(nodes) && !is_cpu_token(device) && !device.is_uncertain) nodes |= homes;
  }
  if (nodes.size() == 1) return Alignment::kNuma;
  return topology.sockets_of(nodes).size() == 1 ? Alignment::kSocket : Alignment::kNone;
}

PodView to_view(const Pod& pod, const Topology& topology, const DeviceIndex& index) {
  PodView view{
      .ref = pod.ref, .unconfirmed = pod.unconfirmed, .pod_level = pod.pod_level, .wire = pod.wire};
  view.containers.reserve(pod.containers.size());
  for (const Container& listed : pod.containers) {
    view.containers.push_back({.name = listed.name,
                               .cpus = listed.holdings.cpus,
                               .impossible_cpus = listed.holdings.impossible_cpus,
                               .memory = listed.holdings.memory,
                               .devices = resolve(listed.holdings, topology, index)});
  }
  return view;
}

void add_kubepods_cpus(const Readings& readings, NodeView& view) {
  if (!readings.kernel) return;
  const CpuSet cpus = readings.kernel->kubepods.cpus.value_or(CpuSet()) & view.topology->online;
  if (!cpus.empty() && cpus != view.topology->online) view.kubelet.kubepods_cpus = cpus;
}

}  // namespace

// A source that is read here must be listed in describes_pods(), or its changes are missed.
NodeView join(const Readings& readings, std::shared_ptr<const Topology> topology,
              const ReportSettings& settings, bool runtime_is_current) {
  NodeView view{.topology = std::move(topology)};
  const DeviceIndex index(*view.topology);
  if (const auto& kubelet = readings.kubelet) {
    view.pods.reserve(kubelet->pods.size());
    for (const Pod& pod : kubelet->pods) view.pods.push_back(to_view(pod, *view.topology, index));
    forget_listed_pool(*kubelet, view);
    view.list_unknown_fields = kubelet->list_unknown_fields;
    view.allocatable = kubelet->allocatable;
    if (view.allocatable)
      view.allocatable_devices = resolve(view.allocatable->holdings, *view.topology, index);
    if (readings.runtime) join_runtime(readings, settings, runtime_is_current, view.pods);
    add_kubelet_state(*kubelet, view);
    join_hami(readings, index, view);
  }
  add_kubepods_cpus(readings, view);
  if (readings.kubelet) join_claims(readings, index, view);
  if (readings.api) join_api(*readings.api, view);
  if (readings.placement) join_placements(readings.placement, view);
  sum_up(view);
  return view;
}

void sum_up(NodeView& view) {
  for (PodView& pod : view.pods) {
    for (ContainerView& container : pod.containers)
      container.alignment = alignment_of(container, *view.topology);
  }
  view.resources = count_resources(view);
}

}  // namespace berth
