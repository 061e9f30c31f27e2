#pragma once

#include <absl/status/statusor.h>

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/plan.pb.h"
#include "qrm/external.h"

namespace berth {

inline constexpr Duration kLongestPlan = std::chrono::seconds(8);

// Admits the request's pods on a copy of the node's state. `plugins` may be null.
absl::StatusOr<v1::PlanResponse> make_plan(const NodeState& node, const v1::PlanRequest& request,
                                           const Config& config, qrm::Plugins* plugins);

}  // namespace berth
