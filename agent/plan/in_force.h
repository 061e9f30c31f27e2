#pragma once

// Finds the policy that decides on this node: the one that Berth enforces, or else the kubelet's.

#include "agent/allocate/kubelet_holdings.h"
#include "agent/plan/kubelet_model.h"
#include "config/config.h"

namespace berth {

struct PolicyInForce {
  qrm::Section section;
  bool is_berths = false;
  KubeletSettings kubelet;
};

// Fails while the kubelet's list of pods is unknown.
absl::StatusOr<PolicyInForce> policy_in_force(const NodeState& node, const Config& config);

// By node id, the largest exclusive request that would still fit there. Empty if nothing is pinned.
std::map<int, qrm::Room> room_on(const NodeState& node, const Config& config);

}  // namespace berth
