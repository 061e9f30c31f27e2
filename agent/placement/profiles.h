#pragma once

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/profiles.pb.h"
#include "qrm/profiles.h"

namespace berth {

// One verdict for each profile, in order.
absl::StatusOr<std::vector<qrm::ProfileVerdict>> judge_profiles(
    const std::vector<Profile>& profiles, const NodeState& node, const Config& config);

absl::StatusOr<v1::ProfilesResponse> check_profiles(const NodeState& node,
                                                    const v1::ProfilesRequest& request,
                                                    const Config& config);

}  // namespace berth
