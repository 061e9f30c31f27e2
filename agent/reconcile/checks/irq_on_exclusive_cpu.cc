#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "base/text.h"

namespace berth {
namespace {

bool holds(const CpuHolder& holder, const std::string& pci_address) {
  return std::ranges::any_of(holder.pod->containers, [&](const ContainerView& container) {
    return (holder.container == nullptr || holder.container == &container) &&
           std::ranges::count(container.devices, pci_address, &DeviceRef::pci_address) > 0;
  });
}

}  // namespace

Findings find_irq_on_exclusive_cpu(const CheckInput& input) {
  Findings found;
  for (const CpuHolder& holder : cpu_holders(input.view)) {
    CpuSet disturbed;
    std::map<std::string_view, std::vector<std::string>> by_device;
    for (const Interrupt& interrupt : input.readings.pci->interrupts) {
      if (!interrupt.cpus.intersects(holder.cpus) || holds(holder, interrupt.pci_address)) continue;
      disturbed |= interrupt.cpus & holder.cpus;
      by_device[interrupt.pci_address].push_back(std::to_string(interrupt.number));
    }
    if (by_device.empty()) continue;
    std::vector<std::string> devices;
    devices.reserve(by_device.size());
    for (const auto& [address, numbers] : by_device) {
      devices.push_back(fmt::format("{} (IRQ {})", address, name_some(numbers)));
    }
    found.push_back(
        {.subject = ref_of(*holder.pod, holder.container),
         .message = fmt::format("Interrupts of other devices land on its {}: {}.",
                                name_cpus(disturbed), name_some(devices)),
         .remedy =
             "Keep interrupts on the reserved CPUs, with irqbalance's IRQBALANCE_BANNED_CPULIST "
             "or the kernel's irqaffinity= and isolcpus=managed_irq."});
  }
  return found;
}

}  // namespace berth
