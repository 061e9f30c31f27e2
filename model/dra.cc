#include "model/dra.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"

namespace berth {

std::string_view find_property(const Properties& properties, std::string_view name) {
  for (const auto& [key, value] : properties) {
    if (std::string_view(key).substr(key.find('/') + 1) == name) return value;
  }
  return {};
}

void add_selector(std::string_view expression, DeviceClass& device_class) {
  static const Pattern kDriver = *Pattern::compile(R"(device\.driver\s*==\s*["'][-.\w]+["'])");
  static const Pattern kType =
      *Pattern::compile(R"(device\.attributes\[["'][-.\w]+["']\]\.type\s*==\s*["'][-.\w]+["'])");
  // With one of these, a comparison need not hold for the whole to.
  if (expression.find_first_of("|?") != std::string_view::npos) {
    device_class.has_other_selectors = true;
    return;
  }
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(expression.data(), expression.size()), "&&")) {
    const std::string_view term = trim({part.data(), part.size()});
    if (!kDriver.matches(term) && !kType.matches(term)) {
      device_class.has_other_selectors = true;
      continue;
    }
    const std::string_view quoted = trim(term.substr(term.find("==") + 2));
    (kDriver.matches(term) ? device_class.driver : device_class.type) =
        quoted.substr(1, quoted.size() - 2);
  }
}

bool may_stand_for_hardware(std::string_view device_node) {
  static const Pattern kShared = *Pattern::compile(
      "/dev/(nvidiactl|nvidia-uvm.*|nvidia-modeset|kfd|vfio/vfio|iommu|infiniband/"
      "rdma_cm|vhost-net|"
      "net/tun)");
  return device_node.starts_with("/dev/") && !kShared.matches(device_node);
}

std::string_view device_name_of(const DeviceRef& device) {
  // A pool's name may have slashes, and a device's may not.
  return std::string_view(device.id).substr(device.id.rfind('/') + 1);
}

}  // namespace berth
