#include "agent/allocate/device_ids.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/device.h"

namespace berth {
namespace {

bool is_gpu_uuid(std::string_view device) { return device.starts_with("GPU-"); }

}  // namespace

std::optional<OwnId> OwnId::parse(std::string_view id) {
  const std::size_t colons = id.rfind("::");
  if (colons == std::string_view::npos) return std::nullopt;
  const OwnId own{.device = id.substr(0, colons),
                  .share = parse_number<std::uint16_t>(id.substr(colons + 2)).value_or(0)};
  // Berth has at most 1,000 shares, so its numbers after a UUID begin with a zero.
  const bool names_device =
      is_gpu_uuid(own.device)
          ? own.share < 1000
          : own.device == kAllDevices || normalise_pci_address(own.device) == own.device;
  return names_device && own.str() == id ? std::optional(own) : std::nullopt;
}

std::string OwnId::str() const {
  return is_gpu_uuid(device) ? fmt::format("{}::{:04}", device, share)
                             : fmt::format("{}::{}", device, share);
}

}  // namespace berth
