#include "agent/allocate/claimed_devices.h"

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/reconcile/claim_resolver.h"

namespace berth::allocate {
namespace {

bool shows_claim(const PodView& pod, const std::string& name) {
  return std::ranges::any_of(pod.containers, [&](const ContainerView& container) {
    return std::ranges::count(container.devices, name, &DeviceRef::claim) > 0 ||
           std::ranges::count(container.admin_devices, name, &DeviceRef::claim) > 0;
  });
}

// Those of the pod's claims that the view lacks. The checkpoint names no container, but a NIC is
// taken to serve them all.
std::vector<DeviceRef> only_in_checkpoint(const std::string& pod_uid, const PodView* pod,
                                          const ClaimResolver& resolver, const DraState& files,
                                          const Topology& topology) {
  std::vector<DeviceRef> devices;
  for (const PreparedClaim& claim : *files.claims) {
    if (!claim.pod_uids.contains(pod_uid) || (pod != nullptr && shows_claim(*pod, claim.name)))
      continue;
    for (const ClaimedDevice& claimed : claim.devices)
      std::ranges::move(resolver.resolve(claimed), std::back_inserter(devices));
  }
  for (DeviceRef& device : devices) {
    const Device* hardware = topology.find_device(device.pci_address);
    device.is_uncertain = hardware == nullptr || hardware->kind != DeviceKind::kNic;
  }
  return devices;
}

// The List leaves out an init container, so that may have any of its pod's.
std::vector<DeviceRef> in_view(const std::string& name, const PodView& pod) {
  const auto own = std::ranges::find(pod.containers, name, &ContainerView::name);
  const bool is_listed = own != pod.containers.end() && own->listed;
  std::vector<DeviceRef> devices;
  for (const ContainerView& container : pod.containers) {
    if (is_listed && container.name != name) continue;
    for (const DeviceRef& device : container.devices) {
      if (device.from_dra) devices.emplace_back(device).is_uncertain |= !is_listed;
    }
  }
  return devices;
}

}  // namespace

std::vector<DeviceRef> claimed_devices(const ContainerRef& container, const PodView* pod,
                                       const std::set<std::string>& device_nodes,
                                       const Topology& topology, const DraState& files) {
  std::vector<DeviceRef> candidates =
      pod != nullptr ? in_view(container.name, *pod) : std::vector<DeviceRef>();
  // The view lacks a claim of no listed container until the runtime has told the pod's UID.
  const bool view_may_lack = pod == nullptr || pod->ref.uid != container.pod.uid;
  const bool needs_checkpoint = view_may_lack && files.claims && !files.claims->empty();
  if (candidates.empty() && !needs_checkpoint) return {};
  const DeviceIndex index(topology);
  const ClaimResolver resolver(topology, index, files, nullptr);
  if (needs_checkpoint)
    std::ranges::move(only_in_checkpoint(container.pod.uid, pod, resolver, files, topology),
                      std::back_inserter(candidates));

  const std::set<const Device*> reachable = resolver.hardware_of(device_nodes);
  const auto is_reachable = [&](const DeviceRef& device) {
    return reachable.contains(topology.find_device(device.pci_address));
  };
  const auto is_used = [&](const DeviceRef& device) {
    if (is_reachable(device)) return true;
    const Device* hardware = topology.find_device(device.pci_address);
    // The List shows the whole claim. If the container has the nodes of only some of its GPUs, the
    // others are another container's.
    const auto is_reachable_sibling = [&](const DeviceRef& other) {
      return other.claim == device.claim && other.resource == device.resource &&
             is_reachable(other);
    };
    return !device.is_uncertain && (hardware == nullptr || hardware->kind == DeviceKind::kNic ||
                                    std::ranges::none_of(candidates, is_reachable_sibling));
  };
  std::vector<DeviceRef> devices;
  DeviceKeys seen;
  for (const DeviceRef& device : candidates) {
    if (!device.nodes.empty() && is_used(device) && seen.insert(device.key()).second)
      devices.push_back(as_unit(device));
  }
  return devices;
}

}  // namespace berth::allocate
