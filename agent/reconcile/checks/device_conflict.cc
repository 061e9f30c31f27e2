#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"
#include "model/device_index.h"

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

// An unconfirmed pod may be gone, and its devices given to a new pod.
bool are_rivals(const DeviceHolder& a, const DeviceHolder& b) {
  return a.pod != b.pod && a.pod->unconfirmed == b.pod->unconfirmed;
}

}  // namespace

Findings find_device_conflict(const CheckInput& input) {
  const NodeView& view = input.view;
  // One rival is enough to name, so each holder is held only against the device's first.
  std::unordered_map<DeviceRef::Key, DeviceHolder, absl::Hash<DeviceRef::Key>> first_holders;
  std::map<const ContainerView*, std::pair<DeviceHolder, DeviceHolder>> conflicts;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (device.claim) continue;
      const DeviceHolder holder{.pod = &pod, .container = &container, .device = &device};
      const DeviceHolder& first =
          first_holders.try_emplace(exclusive_key(view, device), holder).first->second;
      if (!are_rivals(holder, first)) continue;
      conflicts.try_emplace(&container, holder, first);
      conflicts.try_emplace(first.container, first, holder);
    }
  });
  Findings found;
  for (const auto& [container, pair] : conflicts) {
    const auto& [own, other] = pair;
    const bool is_one_id = own.device->key() == other.device->key();
    found.push_back(
        {.severity = own.container->running() && other.container->running() ? Severity::kError
                                                                            : Severity::kWarning,
         .subject = ref_of(*own.pod, container),
         .message = fmt::format("It holds {} {}, and so does {}{}.", own.device->resource,
                                own.device->id, ref_of(*other.pod, other.container).str(),
                                is_one_id ? "" : ", as " + other.device->resource),
         .remedy = is_one_id
                       ? "Recreate one of the pods. The kubelet gives a device out again when "
                         "it has lost its kubelet_internal_checkpoint."
                       : "Offer the device through only one of the two, and then recreate the "
                         "pod that has it from the other."});
  }
  return found;
}

}  // namespace berth
