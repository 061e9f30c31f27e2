#pragma once

// The ids of the devices that Berth offers. No vendor's plugin uses these forms.

#include <optional>
#include <string>
#include <string_view>

namespace berth {

// The one device of a monitoring resource.
inline constexpr std::string_view kAllDevices = "all";

struct OwnId {
  std::string_view device;  // A PCI address, the UUID of one of NVIDIA's GPUs, or kAllDevices.
  int share = 0;

  // Nothing for another plugin's id.
  static std::optional<OwnId> parse(std::string_view id);
  // "0000:41:00.0::0", or "GPU-...::0000": NVIDIA's plugin numbers its shares without the zeros.
  // It stays the same across restarts, and whatever `shares` is.
  [[nodiscard]] std::string str() const;
};

inline bool is_own_id(std::string_view id) { return OwnId::parse(id).has_value(); }

}  // namespace berth
