#include "agent/plugins/device/device_messages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace berth {
namespace {

allocate::DeviceIdList to_ids(const google::protobuf::RepeatedPtrField<std::string>& ids) {
  return {ids.begin(), ids.end()};
}

}  // namespace

v1beta1::ListAndWatchResponse device_list(const OfferedResource& resource) {
  v1beta1::ListAndWatchResponse list;
  for (const auto& [address, device] : resource.devices) {
    for (int share = 0; share < resource.spec.shares; ++share) {
      v1beta1::Device& entry = *list.add_devices();
      entry.set_id(resource.id_of(address, share));
      entry.set_health(device.fault.empty() ? "Healthy" : "Unhealthy");
      for (const int node : device.nodes) entry.mutable_topology()->add_nodes()->set_id(node);
    }
  }
  return list;
}

v1beta1::ListAndWatchResponse device_list(const std::map<CpuToken, bool>& health) {
  v1beta1::ListAndWatchResponse list;
  for (const auto& [token, is_healthy] : health) {
    v1beta1::Device& entry = *list.add_devices();
    entry.set_id(token.str());
    entry.set_health(is_healthy ? "Healthy" : "Unhealthy");
    entry.mutable_topology()->add_nodes()->set_id(token.node);
  }
  return list;
}

std::vector<allocate::DeviceChoice> to_choices(const v1beta1::PreferredAllocationRequest& request) {
  std::vector<allocate::DeviceChoice> choices;
  for (const auto& container : request.container_requests())
    choices.push_back(
        {.available = to_ids(container.available_device_ids()),
         .required = to_ids(container.must_include_device_ids()),
         .count = static_cast<std::size_t>(std::max(container.allocation_size(), 0))});
  return choices;
}

v1beta1::PreferredAllocationResponse to_message(
    const std::vector<allocate::DeviceIdList>& preferred) {
  v1beta1::PreferredAllocationResponse response;
  for (const allocate::DeviceIdList& ids : preferred)
    response.add_container_responses()->mutable_device_ids()->Add(ids.begin(), ids.end());
  return response;
}

std::vector<allocate::DeviceIdList> to_id_lists(const v1beta1::AllocateRequest& request) {
  std::vector<allocate::DeviceIdList> lists;
  for (const auto& container : request.container_requests())
    lists.push_back(to_ids(container.device_ids()));
  return lists;
}

v1beta1::AllocateResponse to_message(const std::vector<allocate::DeviceAccess>& containers,
                                     NvidiaInjection injection) {
  v1beta1::AllocateResponse all;
  for (const allocate::DeviceAccess& access : containers) {
    v1beta1::ContainerAllocateResponse& response = *all.add_container_responses();
    for (const std::string& path : access.paths) {
      v1beta1::DeviceSpec& node = *response.add_devices();
      node.set_container_path(path);
      node.set_host_path(path);
      node.set_permissions("rw");
    }
    if (access.nvidia_uuids.empty()) continue;
    std::string& visible = (*response.mutable_envs())["NVIDIA_VISIBLE_DEVICES"];
    if (injection == NvidiaInjection::kVariable) {
      visible = fmt::format("{}", fmt::join(access.nvidia_uuids, ","));
      continue;
    }
    // With CDI, an image's own "all" must not make the hook add the other GPUs.
    visible = "void";
    for (const std::string& name : access.cdi_names) response.add_cdi_devices()->set_name(name);
  }
  return all;
}

}  // namespace berth
