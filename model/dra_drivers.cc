#include "model/dra_drivers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/device.h"
#include "model/device_index.h"
#include "model/dra.h"

namespace berth {
namespace {

// "gpu-<minor>", or "gpu-<minor>-mig-...". In "gpu-vfio-<index>" the number says nothing.
std::string by_nvidia_minor(std::string_view device) {
  const std::vector<std::string_view> parts = split(device, '-');
  if (parts.size() < 2 || parts[0] != "gpu" || !parse_number<unsigned>(parts[1])) return "";
  return fmt::format("nvidia{}", parts[1]);
}

// "gpu-<card>-<render>". Later forms begin with an index instead.
std::string by_drm_card(std::string_view device) {
  const std::vector<std::string_view> parts = split(device, '-');
  if (parts.size() != 3 || parts[0] != "gpu" || !parse_number<unsigned>(parts[2])) return "";
  return fmt::format("card{}", parts[1]);
}

// "0000-3b-00-1" stands for 0000:3b:00.1, with a word before it or a PCI id after it.
std::string by_dashed_address(std::string_view device) {
  const std::vector<std::string_view> parts = split(device, '-');
  for (std::size_t i = 0; i < 2 && i + 3 < parts.size(); ++i) {
    if (auto address = normalise_pci_address(
            fmt::format("{}:{}:{}.{}", parts[i], parts[i + 1], parts[i + 2], parts[i + 3])))
      return *std::move(address);
  }
  return "";
}

using Gives = DraDriver::Gives;

constexpr std::array<DraDriver, 11> kDraDrivers = {{
    {"gpu.nvidia.com", Gives::kGpus, by_nvidia_minor, kVendorNvidia},
    {"compute-domain.nvidia.com", Gives::kNoHardware},
    {"gpu.amd.com", Gives::kGpus, by_drm_card, kVendorAmd},
    {"gpu.intel.com", Gives::kGpus, by_dashed_address, kVendorIntel},
    {"gaudi.intel.com", Gives::kDevices, by_dashed_address},
    {"npu.intel.com", Gives::kDevices, by_dashed_address},
    {"qat.intel.com", Gives::kDevices, by_dashed_address},
    {"sriovnetwork.k8snetworkplumbingwg.io", Gives::kPodNics, by_dashed_address},
    {.name = "dra.net",
     .gives = Gives::kPodNics,
     .hardware_name = by_dashed_address,
     .is_silent = true},
    {kCpuDriver, Gives::kNoHardware},
    {kMemoryDriver, Gives::kNoHardware},
}};

}  // namespace

std::span<const DraDriver> known_dra_drivers() { return kDraDrivers; }

const DraDriver& dra_driver(std::string_view name) {
  static constexpr DraDriver kUnknown;
  const auto* const found = std::ranges::find(kDraDrivers, name, &DraDriver::name);
  return found == kDraDrivers.end() ? kUnknown : *found;
}

bool may_be_pci_device(const DeviceRef& device) {
  return !device.from_dra || dra_driver(device.resource).gives != Gives::kNoHardware;
}

bool is_partition(const DeviceRef& device) {
  if (!device.from_dra)
    return device.resource.starts_with("nvidia.com/mig-") || !mig_slice_of(device.id).empty();
  return device_name_of(device).find("-mig-") != std::string_view::npos ||
         find_property(device.attributes, "type") == "amdgpu-partition";
}

bool may_be_other_partition(const DeviceRef& plugins, const DeviceRef& drivers) {
  const std::string_view uuid = find_property(drivers.attributes, "uuid");
  return is_partition(plugins) && is_partition(drivers) &&
         (uuid.empty() || mig_slice_of(plugins.id) != mig_slice_of(uuid));
}

}  // namespace berth
