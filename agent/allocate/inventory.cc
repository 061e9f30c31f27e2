#include "agent/allocate/inventory.h"

#include <algorithm>

#include "model/device_keys.h"

namespace berth {
namespace {

Quantity amount_in(const PolicyOptions& amounts, std::string_view resource) {
  const auto found = amounts.find(resource);
  return found == amounts.end() ? Quantity() : Quantity::parse(found->second).value_or(Quantity());
}

MemoryAmounts allocatable_memory(const NumaNode& node, const KubeletSettings& settings) {
  MemoryAmounts amounts = node.memory;
  std::uint64_t& ordinary = amounts[std::string(kMemoryResource)];
  for (const auto& [type, bytes] : node.memory) {
    if (type != kMemoryResource) ordinary -= std::min(ordinary, bytes);
  }
  if (!settings.reserved_memory || !settings.reserved_memory->contains(node.id)) return amounts;
  for (auto& [type, bytes] : amounts)
    bytes -= std::min(bytes, amount_in(settings.reserved_memory->at(node.id), type).rounded_up());
  return amounts;
}

}  // namespace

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
    if ((device.claim && device.nodes.empty()) || !seen.insert(device.key()).second) return;
    inventory.devices.push_back(device);
    inventory.devices.back().healthy = healthy;
  };
  for (const DeviceRef& device : view.allocatable_devices) add(device, true);
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) add(device, false);
  });
  return inventory;
}

Quantity reserved_amount(const KubeletSettings& settings, std::string_view resource) {
  return Quantity::from_milli(
      amount_in(settings.system_reserved.value_or(PolicyOptions()), resource).milli() +
      amount_in(settings.kube_reserved.value_or(PolicyOptions()), resource).milli());
}

Resources totals_of(const NodeView& view, const KubeletSettings& settings,
                    const qrm::Inventory& inventory) {
  const auto less = [](std::uint64_t milli, std::uint64_t reserved) {
    return Quantity::from_milli(milli - std::min(milli, reserved));
  };
  // If only an amount is reserved, the kubelet picks that many CPUs, rounded up.
  const std::uint64_t amount = reserved_amount(settings, kCpuResource).milli();
  const std::uint64_t listed = inventory.reserved_cpus.size() * std::uint64_t{1000};
  const bool picked = listed == 0 || listed == (amount + 999) / 1000 * 1000;
  Resources totals = {
      {std::string(kCpuResource),
       less(view.topology->online.size() * std::uint64_t{1000}, picked ? amount : listed)}};
  for (const auto& [node, amounts] : inventory.memory) {
    for (const auto& [type, bytes] : amounts)
      totals[type] = Quantity(totals[type].rounded_up() + bytes);
  }
  Quantity& memory = totals[std::string(kMemoryResource)];
  if (memory.is_zero()) {
    memory = Quantity(std::uint64_t{1} << 50U);  // The topology does not say.
  } else if (!offers_memory(view) && !settings.reserved_memory) {
    memory = less(memory.milli(), reserved_amount(settings, kMemoryResource).milli());
  }
  return totals;
}

}  // namespace berth
