#include "agent/allocate/inventory.h"

#include <algorithm>

#include "model/device_keys.h"

namespace berth {
namespace {

MemoryAmounts allocatable_memory(const NumaNode& node, const KubeletSettings& settings) {
  MemoryAmounts amounts = node.memory;
  std::uint64_t& ordinary = amounts[std::string(kMemoryResource)];
  for (const auto& [type, bytes] : node.memory) {
    if (type != kMemoryResource) ordinary -= std::min(ordinary, bytes);
  }
  for (auto& [type, bytes] : amounts)
    bytes -= std::min(bytes, settings.reserved_on(node.id, type).rounded_up());
  return amounts;
}

}  // namespace

DeviceRef as_unit(const DeviceRef& claimed) {
  return {.resource = claimed.resource,
          .id = claimed.id,
          .plugin_nodes = {claimed.nodes.begin(), claimed.nodes.end()},
          .nodes = claimed.nodes,
          .pci_address = claimed.pci_address,
          .from_dra = true};
}

qrm::Inventory inventory_without_devices(const NodeView& view, const KubeletSettings& settings) {
  const Topology& topology = *view.topology;
  qrm::Inventory inventory{.reserved_cpus = settings.reserved_cpus.value_or(CpuSet())};
  // A kubelet that pins does not look at that cpuset.
  if (settings.cpu_policy != "static") inventory.kubepods_cpus = view.kubelet.kubepods_cpus;
  if (offers_memory(view) && settings.reserved_memory == view.kubelet.settings.reserved_memory) {
    for (const MemoryBlock& block : view.allocatable->holdings.memory) {
      if (block.nodes.size() == 1) inventory.memory[block.nodes.first()][block.type] += block.bytes;
    }
  } else {
    for (const NumaNode& node : topology.nodes)
      inventory.memory[node.id] = allocatable_memory(node, settings);
  }
  return inventory;
}

qrm::Inventory inventory_of(const NodeView& view, const KubeletSettings& settings) {
  qrm::Inventory inventory = inventory_without_devices(view, settings);
  inventory.devices.reserve(view.allocatable_devices.size());
  DeviceKeys seen(view.allocatable_devices.size());
  const auto add = [&](const DeviceRef& device, bool healthy) {
    if ((device.from_dra && device.nodes.empty()) || !seen.insert(device.key()).second) return;
    inventory.devices.push_back(device.from_dra ? as_unit(device) : device);
    inventory.devices.back().healthy = healthy;
  };
  for (const DeviceRef& device : view.allocatable_devices) add(device, true);
  // Only the scheduler gives these out, so no policy may choose one.
  for (const DeviceRef& device : view.dra_devices) add(device, false);
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) add(device, false);
  });
  return inventory;
}

}  // namespace berth
