#pragma once

#include <absl/status/statusor.h>

#include <map>

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/plan.pb.h"
#include "qrm/external.h"

namespace berth {

// Admits the request's pods on a copy of the node's state. `plugins` may be null.
absl::StatusOr<v1::PlanResponse> make_plan(const NodeState& node, const v1::PlanRequest& request,
                                           const Config& config, qrm::Plugins* plugins);

// By node id, the largest exclusive request that would still fit there, under the policy that Berth
// enforces or else the kubelet's. Empty if nothing is pinned.
std::map<int, qrm::Room> room_on(const NodeState& node, const Config& config);

}  // namespace berth
