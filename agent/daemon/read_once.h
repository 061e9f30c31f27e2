#pragma once

#include <absl/status/statusor.h>

#include "agent/daemon/sources.h"
#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth {

// Reads each source of the scope once, as the agent would, and reports findings at once. Only the
// hardware's failure is an error; the others show in the state. A source that hangs is left
// behind on its thread.
//
// `is_enforced` says whether an agent keeps the saved ledger's pins. By default the config tells.
absl::StatusOr<NodeState> read_once(const Config& config, ReadScope scope = ReadScope::kEverything,
                                    std::optional<bool> is_enforced = {});

// The node, with the sources that an agent does not poll. It blocks.
NodeState with_on_demand_sources(NodeState node, const Config& config, const std::stop_token& stop);

}  // namespace berth
