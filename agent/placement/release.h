#pragma once

// Undoing Berth's placements, for an uninstall.

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "agent/reconcile/node_state.h"
#include "base/os/descriptor.h"
#include "config/config.h"
#include "protos/berth.pb.h"

namespace berth {

// While this file exists, Berth pins nothing.
inline std::string released_marker(const std::string& state_dir) { return state_dir + "/released"; }

// The right to change containers and the ledger, for as long as the result lives.
absl::StatusOr<Descriptor> lock_ledger(const std::string& state_dir);

// Gives these containers all CPUs and memory nodes, and their CPU limits, back. Then the ledger is
// removed, or has just those for which that failed. The caller holds the lock.
absl::StatusOr<v1::ReleaseResponse> undo_placements(const std::vector<Placement>& placements,
                                                    const NodeState& node, const Config& config);

// The same for what the ledger has, when no agent is enforcing.
absl::StatusOr<v1::ReleaseResponse> undo_ledger(const NodeState& node, const Config& config);

absl::Status mark_released(const std::string& state_dir);

}  // namespace berth
