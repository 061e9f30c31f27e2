#pragma once

// What Berth knows of particular DRA drivers. Any other is judged by its devices' nodes.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/identity.h"

namespace berth {

inline constexpr std::string_view kCpuDriver = "dra.cpu";
inline constexpr std::string_view kMemoryDriver = "dra.memory";

struct DraDriver {
  enum class Gives : std::uint8_t {
    kDevices,
    kGpus,
    kPodNics,    // They go into the pod's network namespace, whichever container claims them.
    kNoHardware  // CPUs, memory or channels: no PCI device is behind them.
  };

  std::string_view name;
  Gives gives = Gives::kDevices;
  // From a device's name to a name that DeviceIndex takes. Empty if it tells nothing.
  std::string (*hardware_name)(std::string_view device) = nullptr;
  int gpu_vendor = 0;
  // It names no device to the kubelet, so that only the API server tells which it has given.
  bool is_silent = false;
};

std::span<const DraDriver> known_dra_drivers();
// One with no name, if Berth does not know it.
const DraDriver& dra_driver(std::string_view name);

// False for CPUs, memory and channels from DRA. True for anything else, whether resolved or not.
bool may_be_pci_device(const DeviceRef& device);
// Whether it is known to be a MIG slice, or a partition of an AMD GPU.
bool is_partition(const DeviceRef& device);
// For a plugin's id and a driver's device on one GPU: whether they may be different parts of it.
bool may_be_other_partition(const DeviceRef& plugins, const DeviceRef& drivers);

}  // namespace berth
