#include "agent/plan/in_force.h"

#include "agent/allocate/inventory.h"
#include "agent/allocate/kubelet_holdings.h"
#include "base/status.h"
#include "base/text.h"

namespace berth {

absl::StatusOr<PolicyInForce> policy_in_force(const NodeState& node, const Config& config) {
  if (!node.readings.kubelet) return absl::UnavailableError("the kubelet's pods are unknown");
  ASSIGN_OR_RETURN(const KubeletModel kubelet, model_kubelet(node, {}, config.kubelet_version));
  qrm::Section section = kubelet.section;
  if (is_enforcing(node)) {
    // If no section of the config fits this node, the Allocator keeps the last one that did. Only
    // that section's policy name is known here.
    const qrm::Section* own = config.section_for(*node.view->topology, node.node_labels.get());
    const std::string& policy = node.readings.placement->policy;
    if (qrm::find_policy(policy) == nullptr)
      return absl::InvalidArgumentError("the ledger names an unknown policy, " + excerpt(policy));
    section = own != nullptr && own->policy == policy ? *own : qrm::Section{.policy = policy};
  }
  return PolicyInForce{
      .section = std::move(section), .is_berths = is_enforcing(node), .kubelet = kubelet.settings};
}

std::map<int, qrm::Room> room_on(const NodeState& node, const Config& config) {
  const auto policy = policy_in_force(node, config);
  if (!policy.ok() || (!policy->is_berths && policy->kubelet.cpu_policy != "static" &&
                       policy->kubelet.memory_policy != "Static"))
    return {};
  const auto engine = qrm::Engine::make(policy->section, node.view->topology,
                                        inventory_without_devices(*node.view, policy->kubelet));
  if (!engine.ok()) return {};
  return engine->rooms(holdings(node, engine->machine()));
}

}  // namespace berth
