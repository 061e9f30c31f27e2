#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"

namespace berth {

// Only the width is judged: an idle link lowers its speed to save power.
Findings find_pcie_link_degraded(const CheckInput& input) {
  const auto& links = input.readings.pci->links;
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    std::set<const Device*> seen;
    for (const DeviceRef& device : container.devices) {
      const Device* hardware = input.view.hardware_of(device);
      const auto entry = links.find(device.pci_address);
      if (hardware == nullptr || entry == links.end() || !seen.insert(hardware).second ||
          (hardware->kind != DeviceKind::kGpu && hardware->kind != DeviceKind::kNic)) {
        continue;
      }
      const PcieLink& link = entry->second;
      const int possible = std::min(link.device_max_width, link.slot_max_width);
      if (link.width >= possible) continue;
      found.push_back(
          {.subject = ref_of(pod, &container),
           .instance = device.pci_address,
           .message = fmt::format(
               "The link of its {} {} is x{}, though the device and its slot allow x{}.",
               name_of(hardware->kind), device.pci_address, link.width, possible),
           .remedy = "Drain the node, and reseat the card and its riser. Check the slot's "
                     "bifurcation in the firmware."});
    }
  });
  return found;
}

}  // namespace berth
