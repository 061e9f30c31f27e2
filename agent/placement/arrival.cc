#include "agent/placement/arrival.h"

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "base/os/files.h"
#include "model/cgroup_path.h"
#include "model/device_index.h"
#include "providers/cgroup/pins.h"

namespace berth {
namespace {

DeviceRef offer_for(const DeviceRef& device, const NodeView& view, const DeviceIndex& index) {
  for (const DeviceRef& offered : view.allocatable_devices) {
    if (offered.id == device.id && offered.resource == device.resource) return offered;
  }
  const Device* hardware = index.resolve(device.id);
  if (hardware == nullptr) return {.resource = device.resource, .id = device.id};
  return {.resource = device.resource,
          .id = device.id,
          .plugin_nodes = {hardware->nodes.begin(), hardware->nodes.end()},
          .nodes = hardware->nodes,
          .pci_address = hardware->pci_address};
}

// By default containerd does not tell a container's hugepages. Its pod's limit bounds them.
void add_hugepages(const RuntimeSpec& runtime, const Topology& topology, const CgroupTree* tree,
                   ContainerSpec& container) {
  for (const std::string& pool : topology.hugepage_pools()) {
    std::optional<std::uint64_t> limit;
    if (runtime.hugepages.contains(pool)) limit = runtime.hugepages.at(pool);
    if (!limit && tree != nullptr)
      limit = read_hugepage_limit(*tree, parent_of(runtime.cgroup), pool);
    if (!limit)
      container.memory_unknown =
          "neither the runtime nor its pod's cgroup tells its limit of " + pool;
    if (limit > 0U) container.limits[pool] = Quantity(std::min<std::uint64_t>(*limit, kGiB * kMiB));
  }
}

}  // namespace

std::optional<std::set<std::string>> staying_containers(const NodeView& view,
                                                        const std::string& namespace_name,
                                                        const std::string& pod) {
  const PodView* listed = find_listed(view, namespace_name, pod);
  if (listed == nullptr) return std::nullopt;
  std::set<std::string> names;
  for (const ContainerView& container : listed->containers) {
    if (container.listed) names.insert(container.name);
  }
  return names;
}

KubeletGift find_gift(const RuntimeSpec& container, const NodeView& view, bool view_is_fresh,
                      const std::optional<DeviceCheckpoint>& checkpoint) {
  KubeletGift gift;
  const PodView* pod =
      view_is_fresh ? find_listed(view, container.ref.pod.namespace_name, container.ref.pod.name)
                    : nullptr;
  if (pod != nullptr && !pod->unconfirmed)
    gift.staying =
        staying_containers(view, container.ref.pod.namespace_name, container.ref.pod.name);
  // Without a checkpoint, an init container is placed as if it had no devices.
  gift.known = gift.staying || checkpoint;
  if (gift.staying && gift.staying->contains(container.ref.name)) {
    for (const DeviceRef& device :
         std::ranges::find(pod->containers, container.ref.name, &ContainerView::name)->devices)
      gift.devices.push_back(device);
  } else if (checkpoint && checkpoint->entries.contains(container.ref.pod.uid) &&
             checkpoint->entries.at(container.ref.pod.uid).contains(container.ref.name)) {
    const DeviceIndex index(*view.topology);
    for (const DeviceRef& device :
         checkpoint->entries.at(container.ref.pod.uid).at(container.ref.name))
      gift.devices.push_back(offer_for(device, view, index));
  }
  return gift;
}

std::uint64_t requested_milli(const RuntimeSpec& container, QosClass qos) {
  constexpr std::int64_t kSharesOfNoRequest = 2;
  constexpr std::int64_t kMostShares = 262'144;
  constexpr std::int64_t kLargestQuota = std::int64_t{1} << 40U;
  // Shares stop at 256 CPUs, and the quota does not.
  if (container.shares >= kMostShares && qos == QosClass::kGuaranteed && container.quota > 0 &&
      container.period > 0)
    return std::min(container.quota, kLargestQuota) * 1000 / container.period;
  return container.shares <= kSharesOfNoRequest
             ? 0
             : ((std::min(container.shares, kMostShares) * 1000) + 1023) / 1024;
}

bool is_hooked(const RuntimeSpec& container, const KubeletGift& gift, const Topology& topology) {
  if (container.has_nvidia_node) return false;
  if (container.has_nvidia_variable == true) return true;
  const auto is_nvidia_gpu = [](const Device& device) {
    return device.kind == DeviceKind::kGpu && device.vendor_id == kVendorNvidia;
  };
  if (!gift.known && !container.has_nvidia_variable)
    return std::ranges::any_of(topology.devices, is_nvidia_gpu);
  // It has no device node that the runtime knows of, so something else must have brought its GPU.
  return std::ranges::any_of(gift.devices, [&](const DeviceRef& device) {
    const Device* hardware = topology.find_device(device.pci_address);
    return hardware != nullptr ? is_nvidia_gpu(*hardware)
                               : device.resource.starts_with("nvidia.com/");
  });
}

std::optional<Arrival> make_arrival(RuntimeSpec container, KubeletGift gift,
                                    const Topology& topology, const CgroupTree* tree,
                                    bool manages_memory) {
  const auto owner = cgroup_owner(container.cgroup);
  if (!owner || container.ref.pod.uid.empty()) return std::nullopt;
  const QosClass qos = parse_qos_class(owner->qos_class).value();
  ContainerSpec spec{.name = container.ref.name, .id = container.ref.id};
  spec.requests[std::string(kCpuResource)] = Quantity::from_milli(requested_milli(container, qos));
  if (container.quota > 0 && container.period > 0)
    spec.limits[std::string(kCpuResource)] = Quantity::from_milli(
        std::min<std::int64_t>(container.quota / container.period, kMaxId) * 1000 +
        (container.quota % container.period > 0 ? 1000 : 0));
  if (container.memory_limit > 0)
    spec.limits[std::string(kMemoryResource)] =
        Quantity(std::min<std::uint64_t>(container.memory_limit, kGiB * kMiB));
  else
    spec.memory_unknown = "it has no memory limit";
  add_hugepages(container, topology, tree, spec);
  if (!manages_memory) spec.memory_unknown = "the kubelet's memory policy is not None";
  for (const DeviceRef& device : gift.devices)
    spec.given_devices[device.resource].insert(device.id);
  for (const auto& [resource, ids] : spec.given_devices)
    spec.limits[resource] = Quantity(ids.size());

  Arrival arrival{.pod = {.ref = container.ref.pod,
                          .labels = std::move(container.labels),
                          .annotations = std::move(container.annotations),
                          .containers = {std::move(spec)},
                          .known_qos = qos},
                  .hooked = is_hooked(container, gift, topology)};
  if (tree != nullptr) arrival.actual = read_pin(*tree, container.cgroup);
  arrival.runtime = std::move(container);
  arrival.gift = std::move(gift);
  return arrival;
}

}  // namespace berth
