#include "agent/serve/lookup.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/serve/node_message.h"
#include "base/text.h"
#include "model/device_index.h"
#include "protos/noise_messages.h"
#include "providers/process/process.h"

namespace berth {
namespace {

using Result = absl::StatusOr<v1::LookupResponse>;

// Adds the pod with only the containers that match, if any does or `anyway` is set.
template <typename Matches>
void add_pod(const NodeView& view, const PodView& pod, const Matches& matches, bool anyway,
             v1::LookupResponse& response) {
  if (!anyway && std::ranges::none_of(pod.containers, matches)) return;
  PodView part = pod;
  std::erase_if(part.containers,
                [&](const ContainerView& container) { return !matches(container); });
  *response.add_pods() = to_message(view, part);
}

Result by_pid(const NodeView& view, const HostRoot& root, int pid) {
  const auto process = read_process(root.path(fmt::format("/proc/{}", pid)));
  if (!process)
    return absl::NotFoundError(fmt::format("no process {} in {}", pid, root.path("/proc")));
  v1::LookupResponse response;
  if (!process->owner) return response;
  const CgroupOwner& owner = *process->owner;
  if (process->innermost_pid) response.set_container_pid(*process->innermost_pid);
  const auto matches = [&](const ContainerView& container) {
    return !container.id.empty() && container.id == owner.container_id;
  };
  for (const PodView& pod : view.pods)
    add_pod(view, pod, matches, pod.ref.uid == owner.pod_uid, response);
  if (response.pods().empty()) {
    // Without the runtime, or ahead of it, the cgroup still gives the ids.
    PodView pod{
        .ref = {.uid = printable(owner.pod_uid)}, .listed = false, .qos_class = owner.qos_class};
    pod.containers.push_back({.listed = false, .id = printable(owner.container_id)});
    *response.add_pods() = to_message(view, pod);
  }
  return response;
}

absl::Status not_known(const NodeView& view, const std::string& what) {
  if (knows_no_uid(view)) {
    return absl::UnavailableError("ids come from the container runtime, which has not answered");
  }
  return absl::NotFoundError("no " + what);
}

Result by_uid(const NodeView& view, const std::string& uid) {
  const auto pod =
      std::ranges::find_if(view.pods, [&](const PodView& one) { return one.ref.uid == uid; });
  if (uid.empty() || pod == view.pods.end()) return not_known(view, "pod with UID " + excerpt(uid));
  v1::LookupResponse response;
  *response.add_pods() = to_message(view, *pod);
  return response;
}

Result by_container(const NodeView& view, std::string id) {
  // A pod's status writes "containerd://ID".
  if (const std::size_t scheme = id.find("://"); scheme != std::string::npos)
    id.erase(0, scheme + 3);
  constexpr std::size_t kShortestPrefix = 12;
  const auto matches = [&](const ContainerView& container) {
    return id.size() >= kShortestPrefix ? container.id.starts_with(id)
                                        : !id.empty() && container.id == id;
  };
  v1::LookupResponse response;
  for (const PodView& pod : view.pods) add_pod(view, pod, matches, false, response);
  if (response.pods().empty()) return not_known(view, "container with id " + excerpt(id));
  return response;
}

Result by_cpu(const NodeView& view, const NoiseReading* noise, int cpu) {
  v1::LookupResponse response;
  const auto matches = [&](const ContainerView& container) { return container.cpus.contains(cpu); };
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) add_pod(view, pod, matches, pod.exclusive_cpus().contains(cpu), response);
  }
  if (!response.pods().empty() || view.kubelet.unlisted_cpus.contains(cpu)) {
    response.set_cpu_use("exclusive");
    if (noise != nullptr) {
      NoiseReading own = *noise;
      std::erase_if(own.containers,
                    [&](const auto& entry) { return !entry.second.cpus.contains(cpu); });
      *response.mutable_noise() = to_message(own).containers();
    }
  } else if (view.topology->offline.contains(cpu)) {
    response.set_cpu_use("offline");
  } else if (view.topology->online.contains(cpu)) {
    const bool reserved = view.kubelet.settings.reserved_cpus.value_or(CpuSet()).contains(cpu);
    response.set_cpu_use(reserved ? "reserved" : "shared");
  } else {
    return absl::NotFoundError(
        fmt::format("no CPU {}; the node has {}", cpu, view.topology->online.str()));
  }
  return response;
}

Result by_device(const NodeView& view, const std::string& id) {
  constexpr std::size_t kLongestId = 1024;
  if (id.size() > kLongestId)
    return absl::InvalidArgumentError("a device id has 1024 bytes at most");
  const DeviceIndex index(*view.topology);
  const Device* hardware = index.resolve(id);
  // nvidia-smi and others print a UUID without its prefix, and people paste device files.
  if (hardware == nullptr) hardware = index.resolve("GPU-" + id);
  if (hardware == nullptr && id.starts_with("/dev/"))
    hardware = index.resolve(id.substr(id.rfind('/') + 1));
  const auto is_it = [&](const DeviceRef& device) {
    if (!mig_slice_of(id).empty() && !mig_slice_of(device.id).empty())
      return mig_slice_of(device.id) == mig_slice_of(id);
    return device.id == id ||
           (device.from_dra && (device_name_of(device) == id || device.claim == id)) ||
           (hardware != nullptr && device.pci_address == hardware->pci_address);
  };
  const auto matches = [&](const ContainerView& container) {
    return std::ranges::any_of(container.devices, is_it) ||
           std::ranges::any_of(container.admin_devices, is_it);
  };
  v1::LookupResponse response;
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) add_pod(view, pod, matches, false, response);
  }
  if (hardware != nullptr) {
    *response.mutable_device() = to_message(*hardware);
  } else if (response.pods().empty() && std::ranges::none_of(view.allocatable_devices, is_it) &&
             std::ranges::none_of(view.dra_devices, is_it)) {
    return absl::NotFoundError("no device " + excerpt(id));
  }
  return response;
}

}  // namespace

Result look_up(const NodeState& node, const HostRoot& root, const v1::LookupRequest& request) {
  const NodeView& view = *node.view;
  switch (request.key_case()) {
    case v1::LookupRequest::kPid: return by_pid(view, root, request.pid());
    case v1::LookupRequest::kPodUid: return by_uid(view, request.pod_uid());
    case v1::LookupRequest::kContainerId: return by_container(view, request.container_id());
    case v1::LookupRequest::kCpu: return by_cpu(view, node.readings.noise.get(), request.cpu());
    case v1::LookupRequest::kDevice: return by_device(view, request.device());
    case v1::LookupRequest::KEY_NOT_SET: break;
  }
  return absl::InvalidArgumentError("give one of pid, pod_uid, container_id, cpu and device");
}

}  // namespace berth
