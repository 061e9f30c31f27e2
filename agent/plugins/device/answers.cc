#include "agent/plugins/device/answers.h"

#include <fmt/format.h>

#include <set>

#include "agent/allocate/inventory.h"
#include "agent/plan/in_force.h"
#include "base/text.h"
#include "qrm/preference.h"

namespace berth {
namespace {

// Our own offers stand in for the kubelet's word on them, which may be a poll behind.
absl::StatusOr<qrm::Machine> machine_with(const OfferedResource& resource, const NodeView& view) {
  qrm::Inventory inventory = inventory_of(view, view.kubelet.settings);
  std::erase_if(inventory.devices,
                [&](const DeviceRef& offer) { return offer.resource == resource.spec.name; });
  for (const auto& [address, device] : resource.devices) {
    for (int share = 0; share < resource.spec.shares; ++share)
      inventory.devices.push_back({.resource = resource.spec.name,
                                   .id = OfferedResource::id_of(address, share),
                                   .plugin_nodes = {device.nodes.begin(), device.nodes.end()},
                                   .nodes = device.nodes,
                                   .pci_address = address,
                                   .healthy = device.fault.empty()});
  }
  return qrm::Machine::make(view.topology, inventory);
}

}  // namespace

v1beta1::ListAndWatchResponse device_list(const OfferedResource& resource) {
  v1beta1::ListAndWatchResponse list;
  for (const auto& [address, device] : resource.devices) {
    for (int share = 0; share < resource.spec.shares; ++share) {
      v1beta1::Device& entry = *list.add_devices();
      entry.set_id(OfferedResource::id_of(address, share));
      entry.set_health(device.fault.empty() ? "Healthy" : "Unhealthy");
      for (const int node : device.nodes) entry.mutable_topology()->add_nodes()->set_id(node);
    }
  }
  return list;
}

v1beta1::PreferredAllocationResponse preferred_devices(
    const OfferedResource& resource, const NodeState& node,
    const v1beta1::PreferredAllocationRequest& request) {
  v1beta1::PreferredAllocationResponse response;
  for (int i = 0; i < request.container_requests_size(); ++i) response.add_container_responses();
  const auto machine = machine_with(resource, *node.view);
  if (!machine.ok()) return response;
  const qrm::State state = holdings(node, *machine);
  std::map<std::string_view, const qrm::Machine::Unit*> by_id;
  for (const qrm::Machine::Unit& unit : machine->resource(resource.spec.name).units)
    by_id[unit.device.id] = &unit;

  for (int i = 0; i < request.container_requests_size(); ++i) {
    const v1beta1::ContainerPreferredAllocationRequest& asked = request.container_requests(i);
    qrm::DeviceRequest wanted{.count =
                                  static_cast<std::size_t>(std::max(asked.allocation_size(), 0))};
    for (const std::string& id : asked.available_device_ids()) {
      if (by_id.contains(id) && by_id[id]->device.healthy) wanted.available.push_back(by_id[id]);
    }
    for (const std::string& id : asked.must_include_device_ids()) {
      if (by_id.contains(id)) wanted.required.push_back(by_id[id]);
    }
    for (const qrm::Machine::Unit* unit :
         qrm::prefer_devices(*machine, state, wanted, resource.spec.policy))
      response.mutable_container_responses(i)->add_device_ids(unit->device.id);
  }
  return response;
}

absl::StatusOr<v1beta1::ContainerAllocateResponse> allocate_devices(
    const OfferedResource& resource, const v1beta1::ContainerAllocateRequest& request) {
  std::set<std::string> paths;
  std::set<std::string> uuids;
  for (const std::string& id : request.device_ids()) {
    const OfferedDevice* device = resource.find(id);
    if (device == nullptr)
      return absl::NotFoundError(
          fmt::format("{} has no device '{}'", resource.spec.name, excerpt(id)));
    if (!device->fault.empty())
      return absl::FailedPreconditionError(
          fmt::format("{} {} is unhealthy: {}", resource.spec.name, id, device->fault));
    paths.insert(device->paths.begin(), device->paths.end());
    uuids.insert(device->nvidia_uuids.begin(), device->nvidia_uuids.end());
  }
  v1beta1::ContainerAllocateResponse response;
  for (const std::string& path : paths) {
    v1beta1::DeviceSpec& node = *response.add_devices();
    node.set_container_path(path);
    node.set_host_path(path);
    node.set_permissions("rw");
  }
  if (resource.spec.nvidia == NvidiaInjection::kCdi) {
    for (const std::string& uuid : uuids)
      response.add_cdi_devices()->set_name("nvidia.com/gpu=" + uuid);
  }
  // With CDI, an image's own "all" must not make the hook add the other GPUs.
  if (!uuids.empty())
    (*response.mutable_envs())["NVIDIA_VISIBLE_DEVICES"] =
        resource.spec.nvidia == NvidiaInjection::kCdi ? "void"
                                                      : fmt::format("{}", fmt::join(uuids, ","));
  return response;
}

}  // namespace berth
