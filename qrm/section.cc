#include "qrm/section.h"

#include <algorithm>

namespace berth::qrm {
absl::StatusOr<std::unique_ptr<Policy>> Section::make_policy() const {
  const PolicyKind& kind = *find_policy(policy);
  return kind.make({.options = Options(kind.options, options), .pools = pools});
}

const Section* section_for(const std::vector<Section>& sections, const std::string& node_name,
                           const Labels& node_labels, bool labels_complete,
                           const Topology& topology) {
  for (const Section& section : sections) {
    const auto is_that_gpu = [&](const Device& device) {
      return device.kind == DeviceKind::kGpu && section.gpu_product->matches(device.product);
    };
    if (!section.node_name.matches(node_name) ||
        (section.gpu_product && std::ranges::none_of(topology.devices, is_that_gpu)))
      continue;
    if (matches(section.node_labels, node_labels)) return &section;
    const auto is_missing = [&](const auto& label) { return !node_labels.contains(label.first); };
    if (!labels_complete && std::ranges::any_of(section.node_labels, is_missing)) break;
  }
  return nullptr;
}

}  // namespace berth::qrm
