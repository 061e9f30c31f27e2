#include "model/gpu_requests.h"

#include <fmt/format.h>

#include "base/status.h"
#include "base/text.h"

namespace berth {
namespace {

constexpr std::array kGpuVendors = {kVendorNvidia, kVendorAmd, kVendorIntel};

std::optional<int> parse_pci_number(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  if (lower.size() != (lower.starts_with("0x") ? 6U : 4U)) return std::nullopt;
  return parse_number<std::uint16_t>(lower, 16);
}

}  // namespace

absl::StatusOr<PciId> PciId::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  const auto first = parse_pci_number(parts.front());
  const auto second = parse_pci_number(parts.back());
  if (parts.size() != 2 || !first || !second)
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a PCI id such as 10de:2330", excerpt(text)));
  // NVIDIA's manifests write the vendor last.
  const bool reversed = *second == kVendorNvidia;
  return PciId{.vendor = reversed ? *second : *first, .product = reversed ? *first : *second};
}

std::string PciId::str() const { return fmt::format("{:04x}:{:04x}", vendor, product); }

absl::StatusOr<int> parse_vendor(std::string_view text) {
  for (const int vendor : kGpuVendors) {
    if (lower_case(text) == vendor_name(vendor)) return vendor;
  }
  if (const auto number = parse_pci_number(text)) return *number;
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not nvidia, amd, intel or a vendor's id such as 10de", excerpt(text)));
}

absl::StatusOr<Pattern> word_pattern(const std::string& expression) {
  RETURN_IF_ERROR(Pattern::compile(expression).status());
  return Pattern::compile("(?i)(?:.*[^a-z0-9])?(?:" + expression + ")(?:[^a-z0-9].*)?");
}

}  // namespace berth
