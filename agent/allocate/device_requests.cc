#include "agent/allocate/device_requests.h"

#include <fmt/format.h>

#include "agent/allocate/inventory.h"
#include "agent/allocate/kubelet_holdings.h"
#include "base/text.h"
#include "qrm/preference.h"

namespace berth::allocate {
namespace {

// Our own offers stand in for the kubelet's word on them, which may be a poll behind.
absl::StatusOr<qrm::Machine> machine_with(const OfferedResource& resource, const NodeView& view) {
  qrm::Inventory inventory = inventory_of(view, view.kubelet.settings);
  std::erase_if(inventory.devices,
                [&](const DeviceRef& offer) { return offer.resource == resource.spec.name; });
  for (const auto& [address, device] : resource.devices) {
    for (int share = 0; share < resource.spec.shares; ++share)
      inventory.devices.push_back({.resource = resource.spec.name,
                                   .id = resource.id_of(address, share),
                                   .plugin_nodes = {device.nodes.begin(), device.nodes.end()},
                                   .nodes = device.nodes,
                                   .pci_address = address,
                                   .healthy = device.fault.empty()});
  }
  return qrm::Machine::make(view.topology, inventory);
}

}  // namespace

std::vector<DeviceIdList> preferred_devices(const OfferedResource& resource, const NodeState& node,
                                            const std::vector<DeviceChoice>& containers) {
  std::vector<DeviceIdList> preferred(containers.size());
  const auto machine = machine_with(resource, *node.view);
  if (!machine.ok()) return preferred;
  const qrm::State state = holdings(node, *machine);
  for (std::size_t i = 0; i < containers.size(); ++i) {
    qrm::DeviceRequest wanted{.count = containers[i].count};
    for (const std::string& id : containers[i].available) {
      const qrm::Machine::Unit* unit = machine->find_unit(resource.spec.name, id);
      if (unit != nullptr && unit->device.healthy) wanted.available.push_back(unit);
    }
    for (const std::string& id : containers[i].required) {
      if (const qrm::Machine::Unit* unit = machine->find_unit(resource.spec.name, id))
        wanted.required.push_back(unit);
    }
    for (const qrm::Machine::Unit* unit :
         qrm::prefer_devices(*machine, state, wanted, resource.spec.policy))
      preferred[i].push_back(unit->device.id);
  }
  return preferred;
}

absl::StatusOr<std::vector<DeviceAccess>> device_access(
    const OfferedResource& resource, const std::vector<DeviceIdList>& containers) {
  std::vector<DeviceAccess> all;
  for (const DeviceIdList& ids : containers) {
    DeviceAccess& access = all.emplace_back();
    for (const std::string& id : ids) {
      const OfferedDevice* device = resource.find(id);
      if (device == nullptr)
        return absl::NotFoundError(
            fmt::format("{} has no device '{}'", resource.spec.name, excerpt(id)));
      if (!device->fault.empty())
        return absl::FailedPreconditionError(
            fmt::format("{} {} is unhealthy: {}", resource.spec.name, id, device->fault));
      access.paths.insert(device->paths.begin(), device->paths.end());
      access.nvidia_uuids.insert(device->nvidia_uuids.begin(), device->nvidia_uuids.end());
      access.cdi_names.insert(device->cdi_names.begin(), device->cdi_names.end());
    }
  }
  return all;
}

}  // namespace berth::allocate
