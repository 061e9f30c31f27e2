#include "providers/pci/pci.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "providers/pci/interrupts.h"

namespace berth {
namespace {

int lanes(const std::string& path) {
  // 0 and all-ones are what a device gives when it has no link to speak of.
  const int width = read_number<int>(path).value_or(0);
  return width <= 32 ? width : 0;
}

std::optional<PcieLink> read_link_widths(const std::string& devices, const Device& device) {
  const std::vector<std::string>& path = device.pcie_path;
  if (path.empty()) return std::nullopt;
  std::string directory = devices + device.pci_address;
  // A virtual function has no link of its own.
  if (exists(directory + "/physfn")) directory += "/physfn";
  // Reading would wake a sleeping device, and an idle AMD GPU narrows its link on purpose.
  if (read_attribute(directory + "/power/runtime_status") == "suspended" ||
      read_attribute(directory + "/gpu_busy_percent") == "0") {
    return std::nullopt;
  }
  // AMD's and Intel's cards have a switch of their own, and the slot is above that.
  std::size_t slot = path.size() - 1;
  if (device.kind == DeviceKind::kGpu && slot >= 3 &&
      read_number<int>(devices + path[slot - 1] + "/vendor", 16) == device.vendor_id) {
    directory = devices + path[slot - 1];
    slot -= 2;
  }
  const PcieLink link{.width = lanes(directory + "/current_link_width"),
                      .device_max_width = lanes(directory + "/max_link_width"),
                      .slot_max_width = lanes(devices + path[slot] + "/max_link_width")};
  if (link.width <= 0 || link.device_max_width <= 0 || link.slot_max_width <= 0)
    return std::nullopt;
  return link;
}

// Drivers set up a queue for every CPU, and many never fire. /proc/interrupts would tell too,
// but runs to megabytes on a large machine.
bool has_fired(const HostRoot& root, int number) {
  const auto counts =
      read_attribute(root.path(fmt::format("/sys/kernel/irq/{}/per_cpu_count", number)));
  return !counts || counts->find_first_not_of("0,") != std::string::npos;
}

}  // namespace

absl::StatusOr<PciReading> read_pci(const HostRoot& root, const Topology& topology,
                                    const std::set<std::string>& assigned,
                                    const CpuSet& exclusive) {
  const std::string devices = root.path("/sys/bus/pci/devices/");
  if (!topology.devices.empty() && !is_directory(devices)) {
    return absl::NotFoundError(devices + ": no such directory");
  }
  PciReading reading;
  for (const Device& device : topology.devices) {
    if (assigned.contains(device.pci_address)) {
      if (const auto link = read_link_widths(devices, device))
        reading.links[device.pci_address] = *link;
    }
    if (exclusive.empty()) continue;
    for (const int number : interrupts_of_device(root, device.pci_address)) {
      const CpuSet cpus = cpus_of_interrupt(root, number);
      if (cpus.intersects(exclusive) && has_fired(root, number)) {
        reading.interrupts.push_back(
            {.number = number, .pci_address = device.pci_address, .cpus = cpus});
      }
    }
  }
  return reading;
}

}  // namespace berth
