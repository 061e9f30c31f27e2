#pragma once

#include <absl/status/statusor.h>

#include "agent/reconcile/node_state.h"
#include "base/os/host_root.h"
#include "protos/berth.pb.h"

namespace berth {

// Needs a view with pods. `root` is where a process is looked up.
absl::StatusOr<v1::LookupResponse> look_up(const NodeState& node, const HostRoot& root,
                                           const v1::LookupRequest& request);

}  // namespace berth
