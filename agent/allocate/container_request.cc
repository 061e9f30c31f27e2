#include "agent/allocate/container_request.h"

#include <algorithm>

#include "agent/allocate/claimed_devices.h"
#include "model/cgroup_path.h"
#include "model/device_index.h"
#include "model/device_keys.h"

namespace berth::allocate {
namespace {

// The checkpoint has only ids.
std::vector<DeviceRef> with_hardware(std::vector<DeviceRef> devices, const NodeView& view) {
  const DevicesByKey allocatable = index_by_key(view.allocatable_devices);
  const DeviceIndex index(*view.topology);
  for (DeviceRef& device : devices) {
    if (const auto known = allocatable.find(device.key()); known != allocatable.end()) {
      device = *known->second;
    } else if (const Device* hardware = index.resolve(device.id)) {
      device.plugin_nodes = {hardware->nodes.begin(), hardware->nodes.end()};
      device.nodes = hardware->nodes;
      device.pci_address = hardware->pci_address;
    }
  }
  return devices;
}

void add_cpu(const RuntimeSpec& runtime, QosClass qos, ContainerSpec& container) {
  container.requests[std::string(kCpuResource)] =
      Quantity::from_milli(requested_milli(runtime, qos));
  if (runtime.quota <= 0 || runtime.period <= 0) return;
  const std::int64_t whole_cpus = std::min<std::int64_t>(runtime.quota / runtime.period, kMaxId);
  container.limits[std::string(kCpuResource)] =
      Quantity(whole_cpus + (runtime.quota % runtime.period > 0 ? 1 : 0));
}

void add_memory(const RuntimeSpec& runtime, const Topology& topology, ContainerSpec& container) {
  constexpr std::uint64_t kLargestQuantity = kGiB * kMiB;
  if (runtime.memory_limit > 0)
    container.limits[std::string(kMemoryResource)] =
        Quantity(std::min<std::uint64_t>(runtime.memory_limit, kLargestQuantity));
  else
    container.memory_unknown = "it has no memory limit";
  for (const std::string& pool : topology.hugepage_pools()) {
    const auto limit = runtime.hugepages.find(pool);
    if (limit == runtime.hugepages.end())
      container.memory_unknown =
          "neither the runtime nor its pod's cgroup tells its limit of " + pool;
    else if (limit->second > 0)
      container.limits[pool] = Quantity(std::min(limit->second, kLargestQuantity));
  }
}

NodeSet gpu_mems_of(const RuntimeSpec& runtime, const KubeletDevices& kubelet,
                    const Topology& topology) {
  const NodeSet nodes = gpu_memory_nodes(kubelet.devices, topology);
  // It may have GPUs that the kubelet has not named, and then any of them.
  const bool has_unnamed_gpus =
      runtime.has_nvidia_device_file || runtime.has_nvidia_variable == true ||
      (!kubelet.known && std::ranges::any_of(topology.devices, &Device::is_nvidia_gpu));
  return nodes.empty() && has_unnamed_gpus ? topology.gpu_memory_nodes("") : nodes;
}

}  // namespace

const PodView* find_in_pod_resources(const NodeView& view, const PodRef& pod, PodMatch match) {
  const auto namesakes = pods_with_name_of(view, pod);
  // List has no UIDs, so nothing tells two entries of one name apart.
  if (std::ranges::count_if(namesakes, &PodView::listed) != 1) return nullptr;
  const PodView& listed = *std::ranges::find_if(namesakes, &PodView::listed);
  return match == PodMatch::kByName || listed.ref.may_be(pod) ? &listed : nullptr;
}

std::set<std::string> pod_resources_containers(const PodView& pod) {
  std::set<std::string> names;
  for (const ContainerView& container : pod.containers) {
    if (container.listed) names.insert(container.name);
  }
  return names;
}

KubeletDevices find_kubelet_devices(const RuntimeSpec& spec, const NodeView& view,
                                    bool view_is_fresh, const KubeletState& files, PodMatch match) {
  const ContainerRef& container = spec.ref;
  const std::optional<DeviceCheckpoint>& checkpoint = files.device_checkpoint;
  KubeletDevices found;
  const PodView* pod = view_is_fresh ? find_in_pod_resources(view, container.pod, match) : nullptr;
  if (pod != nullptr && !pod->unconfirmed)
    found.pod_resources_containers = pod_resources_containers(*pod);
  // Without a checkpoint, an init container is placed as if it had no devices.
  found.known = found.pod_resources_containers || checkpoint;
  if (found.pod_resources_containers && found.pod_resources_containers->contains(container.name)) {
    found.devices =
        std::ranges::find(pod->containers, container.name, &ContainerView::name)->devices;
  } else if (checkpoint && checkpoint->entries.contains(container.pod.uid)) {
    const auto& by_name = checkpoint->entries.at(container.pod.uid);
    if (by_name.contains(container.name))
      found.devices = with_hardware(by_name.at(container.name), view);
  }
  found.cpu_tokens = cpu_tokens_in(found.devices);
  std::erase_if(found.devices,
                [](const DeviceRef& one) { return one.from_dra || is_cpu_token(one); });
  std::ranges::move(claimed_devices(container, pod, spec.device_nodes, *view.topology, files.dra),
                    std::back_inserter(found.devices));
  return found;
}

std::uint64_t requested_milli(const RuntimeSpec& container, QosClass qos) {
  constexpr std::int64_t kLargestQuota = std::int64_t{1} << 40U;
  // Shares stop at 256 CPUs, and the quota does not.
  if (container.shares >= kMostShares && qos == QosClass::kGuaranteed && container.quota > 0 &&
      container.period > 0)
    return std::min(container.quota, kLargestQuota) * 1000 / container.period;
  return milli_of_shares(container.shares);
}

bool may_have_gpu_hook(const RuntimeSpec& container, const KubeletDevices& kubelet,
                       const Topology& topology) {
  // The runtime knows of the device, so an update keeps it.
  if (container.has_nvidia_device_file) return false;
  if (container.has_nvidia_variable == true) return true;
  if (!kubelet.known && !container.has_nvidia_variable.has_value())
    return std::ranges::any_of(topology.devices, &Device::is_nvidia_gpu);
  // It has no device node that the runtime knows of, so something else must have brought its GPU.
  // A claimed one always comes through CDI, as one that is passed through with VFIO does.
  return std::ranges::any_of(kubelet.devices, [&](const DeviceRef& device) {
    return !device.from_dra && is_nvidia_gpu(device, topology);
  });
}

std::optional<ContainerRequest> make_request(InspectedContainer container, KubeletDevices kubelet,
                                             const Topology& topology,
                                             std::string_view why_memory_stays) {
  RuntimeSpec& runtime = container.spec;
  const auto owner = cgroup_owner(runtime.cgroup);
  if (!owner || runtime.ref.pod.uid.empty()) return std::nullopt;
  const QosClass qos = parse_qos_class(owner->qos_class).value();
  ContainerSpec spec{.name = runtime.ref.name, .id = runtime.ref.id};
  add_cpu(runtime, qos, spec);
  add_memory(runtime, topology, spec);
  if (!why_memory_stays.empty()) spec.memory_unknown = why_memory_stays;
  for (const DeviceRef& device : kubelet.devices)
    spec.given_devices[device.resource].insert(device.id);
  for (const auto& [resource, ids] : spec.given_devices)
    spec.limits[resource] = Quantity(ids.size());

  ContainerRequest request{.pod = {.ref = runtime.ref.pod,
                                   .labels = std::move(runtime.labels),
                                   .annotations = std::move(runtime.annotations),
                                   .containers = {std::move(spec)},
                                   .known_qos = qos},
                           .has_gpu_hook = may_have_gpu_hook(runtime, kubelet, topology),
                           .actual = std::move(container.actual),
                           .gpu_mems = gpu_mems_of(runtime, kubelet, topology)};
  request.runtime = std::move(runtime);
  request.kubelet = std::move(kubelet);
  return request;
}

}  // namespace berth::allocate
