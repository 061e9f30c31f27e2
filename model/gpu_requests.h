#pragma once

// What an admin declares about GPUs: the resources to offer them as, and the profiles that need
// them.

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "model/device.h"

namespace berth {

struct PciId {
  int vendor = 0;
  int product = 0;

  // "10de:2330".
  static absl::StatusOr<PciId> parse(std::string_view text);
  static PciId of(const Device& device) {
    return {.vendor = device.vendor_id, .product = device.product_id};
  }
  [[nodiscard]] std::string str() const;
  auto operator<=>(const PciId&) const = default;
};

// A name that vendor_name() gives, or four hexadecimal digits.
absl::StatusOr<int> parse_vendor(std::string_view text);

enum class Preference : std::uint8_t { kClosest, kPacked, kBalanced };
inline constexpr std::array<std::string_view, 3> kPreferenceNames = {"closest", "packed",
                                                                     "balanced"};

enum class NvidiaInjection : std::uint8_t { kCdi, kVariable };
inline constexpr std::array<std::string_view, 2> kNvidiaInjectionNames = {"cdi", "env"};

// What a device's ids are named after.
enum class IdForm : std::uint8_t { kPciAddress, kUuid };
inline constexpr std::array<std::string_view, 2> kIdFormNames = {"pci-address", "uuid"};

// An extended resource that Berth offers. A device must fit every part of the selector that is
// given.
struct DeviceResource {
  std::string name;
  std::optional<int> vendor;
  std::optional<Pattern> product;
  std::vector<PciId> pci_ids;
  std::string driver;

  int shares = 1;
  // Each share gives access to all the devices, without taking any from other resources.
  bool monitoring = false;
  Preference policy = Preference::kClosest;
  NvidiaInjection nvidia = NvidiaInjection::kCdi;
  IdForm ids = IdForm::kPciAddress;
  bool operator==(const DeviceResource&) const = default;
};

// What every two GPUs of a profile must share.
enum class Link : std::uint8_t { kAny, kSocket, kNuma, kPcieSwitch, kNvLink };
inline constexpr std::array<std::string_view, 5> kLinkNames = {"any", "socket", "numa",
                                                               "pcie-switch", "nvlink"};

// What one way of running a model needs. A GPU fits by its product or by its PCI id.
struct Profile {
  static constexpr int kMostGpus = 1024;

  std::string name;
  std::string description;
  std::optional<int> vendor;
  std::string product;  // `product` and `not_product` are expressions for word_pattern(), or empty.
  std::string not_product;
  std::vector<PciId> pci_ids;
  int count = 1;
  std::uint64_t memory_bytes = 0;  // Of each GPU.
  Link link = Link::kAny;
  int cpus = 0;
  // It needs some amount of memory and some compute capability, and does not say how much.
  bool is_generic = false;
  bool operator==(const Profile&) const = default;
};

inline constexpr std::size_t kMostProfiles = 1000;

// Matches text that has the RE2 expression as whole words, in any case: A10 is not in "A100".
absl::StatusOr<Pattern> word_pattern(const std::string& expression);

}  // namespace berth
