#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/id_set.h"

namespace berth {

inline constexpr int kVendorAmd = 0x1002;
inline constexpr int kVendorIntel = 0x8086;
inline constexpr int kVendorNvidia = 0x10de;

enum class DeviceKind : std::uint8_t { kOther, kGpu, kNic, kAccelerator };
enum class Health : std::uint8_t { kUnknown, kHealthy, kUnhealthy };

struct MigDevice {
  std::string uuid;
  std::string product;
  std::optional<std::uint64_t> memory_bytes;
  std::optional<int> gpu_instance;
  bool operator==(const MigDevice&) const = default;
};

struct NvLink {
  std::string peer;  // The PCI address of a GPU or an NVSwitch; empty if the driver hides it.
  int links = 0;
  bool operator==(const NvLink&) const = default;
};

// What a driver says of a GPU. Empty text and absent numbers are unknown.
struct GpuDetails {
  std::string uuid;
  std::optional<int> index;
  std::optional<std::uint64_t> memory_bytes;
  Health health = Health::kUnknown;
  std::string health_reason;
  std::vector<MigDevice> mig_devices;
  std::vector<NvLink> nvlinks;
  // NVLink or XGMI in GB/s, by the peer's PCI address. Only an lstopo with plugins leaves these.
  std::map<std::string, int> link_speeds;
  // "MIG", or one of AMD's partition modes. Empty unless it is known not to be whole.
  std::string split_by;
  std::string xgmi_hive;  // AMD's GPUs that XGMI joins have the same.
  bool operator==(const GpuDetails&) const = default;
};

// One PCI function.
struct Device {
  std::string pci_address;  // Always spelled "0000:41:00.0".
  DeviceKind kind = DeviceKind::kOther;
  int vendor_id = 0;
  int product_id = 0;
  std::string product;
  NodeSet nodes;  // Empty when the firmware does not say.
  // From the host bridge down to the port that the device is plugged into.
  std::vector<std::string> pcie_path;
  // What the kernel calls it: card0, nvidia0, eth0, mlx5_0, mlx5_core.sf.1.
  std::vector<std::string> names;
  bool rdma = false;
  GpuDetails gpu;
  std::string physical_function;          // Of a virtual function.
  std::optional<std::uint64_t> megabits;  // The speed of a NIC's link, if it was up.

  [[nodiscard]] bool is_nvidia_gpu() const {
    return kind == DeviceKind::kGpu && vendor_id == kVendorNvidia;
  }
  // The function whose hardware it uses.
  [[nodiscard]] const std::string& port() const {
    return physical_function.empty() ? pci_address : physical_function;
  }
  bool operator==(const Device&) const = default;
};

std::string_view name_of(DeviceKind kind);
std::string_view name_of(Health health);
// A short name, or the id in hexadecimal.
std::string vendor_name(int vendor_id);

// `has_compute_interface`: a render node, or a CUDA, ROCm or similar device.
DeviceKind classify_device(int pci_class, int vendor_id, int product_id,
                           bool has_compute_interface);

// Takes either case, no domain, and NVML's eight-digit domain.
std::optional<std::string> normalise_pci_address(std::string_view text);

}  // namespace berth
