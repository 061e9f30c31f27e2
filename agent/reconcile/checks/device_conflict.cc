#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"
#include "model/device_index.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

struct DeviceHolder {
  const PodView* pod = nullptr;
  const ContainerView* container = nullptr;
  const DeviceRef* device = nullptr;
};

// Two ids that each stand for the whole of one device have the same key, whatever their resources.
DeviceRef::Key exclusive_key(const NodeView& view, const DeviceRef& device) {
  const Device* hardware = view.hardware_of(device);
  return hardware != nullptr && is_whole_device(device.id, *hardware)
             ? DeviceRef::Key("", hardware->pci_address)
             : device.key();
}

// By container: its own holding, and a rival's.
using Conflicts = std::map<const ContainerView*, std::pair<DeviceHolder, DeviceHolder>>;

void add_if_rivals(const DeviceHolder& a, const DeviceHolder& b, Conflicts& conflicts) {
  // An unconfirmed pod may be gone, and its devices given to a new pod.
  if (a.pod == b.pod || a.pod->unconfirmed != b.pod->unconfirmed) return;
  conflicts.try_emplace(a.container, a, b);
  conflicts.try_emplace(b.container, b, a);
}

// A device plugin and a DRA driver know nothing of each other, so even shares clash. Two partitions
// may be different ones.
void add_plugins_rivals(const NodeView& view, const std::vector<DeviceHolder>& claimants,
                        Conflicts& conflicts) {
  std::multimap<std::string_view, DeviceHolder> by_address;
  for (const DeviceHolder& claimant : claimants) {
    if (!claimant.device->pci_address.empty())
      by_address.emplace(claimant.device->pci_address, claimant);
  }
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    std::set<std::string_view> seen;
    for (const DeviceRef& device : container.devices) {
      if (device.from_dra ||
          (!seen.insert(device.pci_address).second && mig_slice_of(device.id).empty()))
        continue;
      const auto [begin, end] = by_address.equal_range(device.pci_address);
      for (auto claimant = begin; claimant != end; ++claimant) {
        if (!may_be_other_partition(device, *claimant->second.device))
          add_if_rivals({&pod, &container, &device}, claimant->second, conflicts);
      }
    }
  });
}

}  // namespace

Findings find_device_conflict(const CheckInput& input) {
  const NodeView& view = input.view;
  // One rival is enough to name, so each holder is held only against the device's first.
  std::unordered_map<DeviceRef::Key, DeviceHolder, absl::Hash<DeviceRef::Key>> first_holders;
  Conflicts conflicts;
  std::vector<DeviceHolder> claimants;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      const DeviceHolder holder{.pod = &pod, .container = &container, .device = &device};
      // Two claims on one device prove no fault: it may be shared, or one may have admin access.
      if (device.from_dra)
        claimants.push_back(holder);
      else
        add_if_rivals(holder,
                      first_holders.try_emplace(exclusive_key(view, device), holder).first->second,
                      conflicts);
    }
  });
  if (!claimants.empty()) add_plugins_rivals(view, claimants, conflicts);
  Findings found;
  for (const auto& [container, pair] : conflicts) {
    const auto& [own, other] = pair;
    const bool is_one_id = own.device->key() == other.device->key();
    found.push_back(
        {.severity = own.container->running() && other.container->running() ? Severity::kError
                                                                            : Severity::kWarning,
         .subject = ref_of(*own.pod, container),
         .message = fmt::format(
             "It holds {} {}, and so does {}{}.", own.device->resource, own.device->id,
             ref_of(*other.pod, other.container).str(),
             is_one_id ? ""
                       : (other.device->from_dra ? ", through the DRA driver " : ", as ") +
                             other.device->resource),
         .remedy = is_one_id
                       ? "Recreate one of the pods. The kubelet gives a device out again when "
                         "it has lost its kubelet_internal_checkpoint."
                       : "Offer the device through only one of the two, and then recreate the "
                         "pod that has it from the other."});
  }
  return found;
}

}  // namespace berth
