#include "model/device.h"

#include <fmt/format.h>

#include "base/text.h"

namespace berth {
namespace {

constexpr int kClassVga = 0x0300;
constexpr int kClassCoprocessor = 0x0b40;
constexpr int kClassOldInfiniBand = 0x0c06;
constexpr int kBaseClassNetwork = 0x02;
constexpr int kBaseClassDisplay = 0x03;
constexpr int kBaseClassAccelerator = 0x12;

// Management controllers are VGA too. Only two such chips, both ATI's, came from a GPU maker.
bool is_gpu_makers_card(int vendor_id, int product_id) {
  constexpr int kEs1000 = 0x515e;
  constexpr int kRageXl = 0x4752;
  if (vendor_id == kVendorAmd) return product_id != kEs1000 && product_id != kRageXl;
  return vendor_id == kVendorNvidia || vendor_id == kVendorIntel;
}

}  // namespace

std::string_view name_of(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::kGpu: return "gpu";
    case DeviceKind::kNic: return "nic";
    case DeviceKind::kAccelerator: return "accelerator";
    case DeviceKind::kOther: break;
  }
  return "other";
}

std::string_view name_of(Health health) {
  switch (health) {
    case Health::kHealthy: return "healthy";
    case Health::kUnhealthy: return "unhealthy";
    case Health::kUnknown: break;
  }
  return "unknown";
}

std::string vendor_name(int vendor_id) {
  switch (vendor_id) {
    case kVendorAmd: return "amd";
    case kVendorIntel: return "intel";
    case kVendorNvidia: return "nvidia";
    case 0x14e4: return "broadcom";
    case 0x15b3: return "mellanox";
    case 0x1d0f: return "amazon";
    default: return fmt::format("{:04x}", vendor_id);
  }
}

DeviceKind classify_device(int pci_class, int vendor_id, int product_id,
                           bool has_compute_interface) {
  const int base_class = pci_class / 0x100;
  if (base_class == kBaseClassNetwork || pci_class == kClassOldInfiniBand) return DeviceKind::kNic;
  if (base_class == kBaseClassDisplay) {
    const bool computes = pci_class != kClassVga || has_compute_interface ||
                          is_gpu_makers_card(vendor_id, product_id);
    return computes ? DeviceKind::kGpu : DeviceKind::kOther;
  }
  if (base_class == kBaseClassAccelerator) {
    // Intel's devices of this class are NPUs and FPGAs.
    const bool gpu = vendor_id == kVendorAmd || vendor_id == kVendorNvidia;
    return gpu ? DeviceKind::kGpu : DeviceKind::kAccelerator;
  }
  return pci_class == kClassCoprocessor ? DeviceKind::kAccelerator : DeviceKind::kOther;
}

std::optional<std::string> normalise_pci_address(std::string_view text) {
  constexpr std::size_t kTail = std::string_view("41:00.0").size();
  if (text.size() < kTail) return std::nullopt;
  const std::string_view tail = text.substr(text.size() - kTail);
  const std::string_view head = text.substr(0, text.size() - kTail);
  if (tail[2] != ':' || tail[5] != '.' || (!head.empty() && !head.ends_with(':'))) {
    return std::nullopt;
  }
  const auto domain = parse_number<std::uint32_t>(
      head.empty() ? std::string_view("0") : head.substr(0, head.size() - 1), 16);
  const auto bus = parse_number<unsigned>(tail.substr(0, 2), 16);
  const auto slot = parse_number<unsigned>(tail.substr(3, 2), 16);
  const auto function = parse_number<unsigned>(tail.substr(6), 8);
  if (!domain || !bus || !slot || !function) return std::nullopt;
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *slot, *function);
}

}  // namespace berth
