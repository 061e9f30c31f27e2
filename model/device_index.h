#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "model/identity.h"
#include "model/topology.h"

namespace berth {

inline constexpr std::size_t kGpuUuidLength = 40;  // "GPU-" and 36 characters.

// Resolves the ids that device plugins use to hardware. The topology must outlive it.
class DeviceIndex {
 public:
  explicit DeviceIndex(const Topology& topology);

  // Null if the id names no known hardware. A bare number never does: it is only a slot.
  [[nodiscard]] const Device* resolve(std::string_view id) const;

 private:
  [[nodiscard]] const Device* find(std::string_view name) const;

  const Topology* topology_;
  std::map<std::string, const Device*, std::less<>> by_name_;
};

// Whether the id has a form that names hardware, known or not.
bool names_hardware(std::string_view id);

// Whether the id stands for all of the device that it resolves to, and not for a share or a slice.
bool is_whole_device(std::string_view id, const Device& device);

// The MIG slice that an id names, less its share; empty if it names none.
std::string_view mig_slice_of(std::string_view id);
// The GPU instance that a slice belongs to. Nothing if the id is no slice of `gpu`'s, or if only
// NVML could tell.
std::optional<int> gpu_instance_of(std::string_view id, const Device& gpu);

// By the hardware, or for an id that names none, by the resource's or the DRA driver's name.
bool is_nvidia_gpu(const DeviceRef& device, const Topology& topology);

// The NUMA nodes that may hold the memory of the GPUs among these devices. NVIDIA's driver
// allocates from there on behalf of a process, and fails if the process's cpuset lacks them.
NodeSet gpu_memory_nodes(const std::vector<DeviceRef>& devices, const Topology& topology);

}  // namespace berth
