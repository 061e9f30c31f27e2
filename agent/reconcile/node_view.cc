#include "agent/reconcile/node_view.h"

#include <algorithm>

namespace berth {

CpuSet PodView::exclusive_cpus() const {
  CpuSet cpus = pod_level.cpus | init_cpus;
  for (const ContainerView& container : containers) cpus |= container.cpus;
  return cpus;
}

std::string_view name_of(Alignment alignment) {
  switch (alignment) {
    case Alignment::kNuma: return "numa";
    case Alignment::kSocket: return "socket";
    case Alignment::kNone: break;
  }
  return "none";
}

std::string_view state_name(const PodView& pod) {
  if (pod.unconfirmed) return "unconfirmed";
  switch (pod.state) {
    case PodState::kRunning: return "running";
    case PodState::kFinished: return "finished";
    case PodState::kUnknown: break;
  }
  return "unknown";
}

NodeSet nodes_of(const std::vector<MemoryBlock>& memory) {
  NodeSet nodes;
  for (const MemoryBlock& block : memory) nodes |= block.nodes;
  return nodes;
}

DeviceKeys held_devices(const NodeView& view) {
  DeviceKeys held;
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      held.insert(device.key());
      if (device.from_dra) held.insert({device.resource, device.pci_address});
    }
  });
  return held;
}

CpuSet cpus_kept_quiet(const NodeView& view) {
  CpuSet cpus = view.kubelet.unlisted_cpus;
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) cpus |= pod.exclusive_cpus();
  }
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    if (container.placed_by_berth) cpus |= container.placement->allocation.idle;
  });
  return cpus;
}

const PodView* find_listed(const NodeView& view, const std::string& namespace_name,
                           const std::string& name) {
  const auto found = std::ranges::find_if(view.pods, [&](const PodView& pod) {
    return pod.listed && pod.ref.name == name && pod.ref.namespace_name == namespace_name;
  });
  return found == view.pods.end() ? nullptr : &*found;
}

bool knows_no_uid(const NodeView& view) {
  return !view.pods.empty() &&
         std::ranges::all_of(view.pods, [](const PodView& pod) { return pod.ref.uid.empty(); });
}

bool offers_memory(const NodeView& view) {
  return view.allocatable && !view.allocatable->holdings.memory.empty();
}

}  // namespace berth
