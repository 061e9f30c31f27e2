#include "agent/plan/extended_resources.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

// Only HAMi's scheduler counts these, and no Node lists them.
bool is_hamis(std::string_view resource) {
  constexpr std::array<std::string_view, 4> kNames = {"nvidia.com/gpumem",
                                                      "nvidia.com/gpumem-percentage",
                                                      "nvidia.com/gpucores", "nvidia.com/priority"};
  return std::ranges::count(kNames, resource) > 0;
}

bool has_gpu_of(int vendor, const Topology& topology) {
  return std::ranges::any_of(topology.devices, [&](const Device& device) {
    return device.kind == DeviceKind::kGpu && device.vendor_id == vendor;
  });
}

}  // namespace

ExtendedResources::ExtendedResources(const NodeState& node, const qrm::Machine& offered,
                                     const qrm::NodeAllocatable& allocatable,
                                     bool knows_all_classes)
    : node_(&node), knows_all_classes_(knows_all_classes) {
  for (const auto& [name, resource] : offered.resources) counted_.insert(name);
  for (const auto& [name, amount] : allocatable.allocatable) counted_.insert(name);
}

// A DeviceClass may answer to any extended resource's name. A known one has taken the request
// already.
bool ExtendedResources::may_come_through_dra(const std::string& resource) const {
  const std::optional<int> vendor = gpu_vendor_of(resource);
  return !knows_all_classes_ &&
         std::ranges::any_of(node_->view->dra_drivers, [&](const std::string& driver) {
           return gpu_vendor_of(driver) == vendor;
         });
}

qrm::MaybeRefusal ExtendedResources::check(const std::string& resource,
                                           std::vector<std::string>& not_judged) const {
  const auto unknown = [&](std::string_view why) {
    not_judged.push_back(fmt::format("its request of {}, {}", excerpt(resource), why));
    return std::nullopt;
  };
  const auto refusal = [&](std::string_view reason, std::string_view why) {
    return qrm::Refusal(reason, fmt::format("needs {}, {}", excerpt(resource), why));
  };
  const auto& checkpoint = node_->readings.kubelet->state.device_checkpoint;
  const bool is_registered = checkpoint && checkpoint->resources.contains(resource);
  if (is_hamis(resource)) return unknown("which HAMi's scheduler counts, and the kubelet ignores");
  if (may_come_through_dra(resource)) return unknown("which a DRA driver may provide");
  if (!node_->view->allocatable) return unknown("since the kubelet does not say what it offers");
  if (is_registered)
    return refusal(qrm::kAllocationError,
                   "whose plugin has registered, but offers no healthy device");
  const std::optional<int> vendor = gpu_vendor_of(resource);
  if (vendor && !has_gpu_of(*vendor, *node_->view->topology))
    return refusal("OutOf" + resource,
                   fmt::format("and the machine has no {} GPU", vendor_name(*vendor)));
  if (node_->api_node() != nullptr && !node_->api_node()->allocatable.empty())
    return refusal("OutOf" + resource, "and the Node has none");
  return unknown(
      "which no device plugin offers here. The Node may have it all the same, and telling takes "
      "watch_api");
}

qrm::MaybeRefusal ExtendedResources::check(const PodSpec& pod,
                                           std::vector<std::string>& not_judged) const {
  for (const auto& [resource, amount] : pod.container_requests()) {
    if (resource.find('/') == std::string::npos || counted_.contains(resource)) continue;
    if (qrm::MaybeRefusal refusal = check(resource, not_judged)) return refusal;
  }
  return std::nullopt;
}

}  // namespace berth
