// Finds device plugins that report a wrong NUMA node, or none.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"
#include "model/device_index.h"

namespace berth {
namespace {

// How the hardware contradicts the NUMA nodes that the plugin reports. Empty if it does not.
std::string contradiction(const NodeView& view, const DeviceRef& device) {
  const Topology& topology = *view.topology;
  NodeSet claimed;
  for (const std::int64_t node : device.plugin_nodes) {
    if (!is_valid_id(node) || topology.find_node(static_cast<int>(node)) == nullptr) {
      return fmt::format("{} on NUMA node {}, which does not exist", device.id, node);
    }
    claimed.insert(static_cast<int>(node));
  }
  const Device* hardware = view.hardware_of(device);
  if (hardware == nullptr || device.is_swapped || claimed.intersects(hardware->nodes)) return {};
  // A plugin may name the node of a GPU's own memory, which has no CPUs to contradict.
  const NodeSet claimed_homes = topology.home_nodes(claimed);
  const NodeSet real_homes = topology.home_nodes(hardware->nodes);
  if (claimed_homes.empty() || real_homes.empty() || claimed_homes.intersects(real_homes))
    return {};
  return fmt::format("{} on {}, though the hardware has it on {}", device.id, name_nodes(claimed),
                     name_nodes(hardware->nodes));
}

}  // namespace

Findings find_device_numa_mismatch(const CheckInput& input) {
  const NodeView& view = input.view;
  Findings found;
  DeviceIds reported;
  const auto examine = [&](const PodView* pod, const ContainerView* container,
                           const std::vector<DeviceRef>& devices) {
    std::map<std::string_view, std::vector<std::string>> by_resource;
    for (const DeviceRef& device : devices) {
      std::string text = contradiction(view, device);
      if (!text.empty() &&
          (reported.emplace(device.resource, device.id).second || pod != nullptr)) {
        by_resource[device.resource].push_back(std::move(text));
      }
    }
    for (const auto& [resource, texts] : by_resource) {
      found.push_back(
          {.subject = pod != nullptr ? ref_of(*pod, container) : ContainerRef(),
           .message = fmt::format("The plugin for {} puts {}.", resource, name_some(texts)),
           .remedy = "Fix or restart the device plugin, then recreate the pods that hold these "
                     "devices: the kubelet aligns to the plugin's word."});
    }
  };
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    examine(&pod, &container, container.devices);
  });
  examine(nullptr, nullptr, view.allocatable_devices);
  return found;
}

Findings find_device_numa_unknown(const CheckInput& input) {
  const NodeView& view = input.view;
  if (view.topology->nodes.size() < 2) return {};
  std::map<std::string_view, std::vector<const DeviceRef*>> by_resource;
  for (const DeviceRef& device : view.allocatable_devices) {
    if (device.plugin_nodes.empty() && (!device.pci_address.empty() || names_hardware(device.id))) {
      by_resource[device.resource].push_back(&device);
    }
  }
  DeviceKeys seen;
  const auto add_drivers = [&](const std::vector<DeviceRef>& devices) {
    for (const DeviceRef& device : devices) {
      if (device.from_dra && !device.pci_address.empty() && device.nodes.empty() &&
          seen.insert({device.resource, device.pci_address}).second)
        by_resource[device.resource].push_back(&device);
    }
  };
  add_drivers(view.dra_devices);
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    add_drivers(container.devices);
  });
  Findings found;
  for (const auto& [resource, devices] : by_resource) {
    const bool firmware_knows = std::ranges::any_of(
        devices, [](const DeviceRef* device) { return !device->nodes.empty(); });
    found.push_back(
        {.message =
             fmt::format("{} offers {} with no NUMA node, such as {}, so {} align them.", resource,
                         count_of(devices.size(), "PCI device"), devices.front()->id,
                         devices.front()->from_dra ? "nothing can" : "the kubelet cannot"),
         .remedy = firmware_knows
                       ? "Switch on topology reporting in the device plugin."
                       : "Check numa_node in the devices' sysfs folders. If it is -1, the firmware "
                         "or the hypervisor must be set to report it."});
  }
  return found;
}

}  // namespace berth
