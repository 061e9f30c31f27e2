#pragma once

#include <absl/status/statusor.h>

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/berth.pb.h"
#include "qrm/external.h"

namespace berth {

// Places the node's containers anew, oldest first and with the devices that they have, and compares
// the result with where they are. `policy` has no pods; if it names no policy, the config's is
// used. `plugins` may be null.
absl::StatusOr<v1::PlanRunningResponse> plan_running(const NodeState& node,
                                                     const v1::PlanRequest& policy,
                                                     const Config& config, qrm::Plugins* plugins);

}  // namespace berth
