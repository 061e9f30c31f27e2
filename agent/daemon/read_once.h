#pragma once

#include <absl/status/statusor.h>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth {

struct OneShot {
  Readings readings;
  NodeState state;
};

// Reads the node as the agent would, each source up to `last` once, and skips the holds. Only the
// hardware's failure is an error; the others show in the state. A source that hangs is left
// behind on its thread.
absl::StatusOr<OneShot> read_once(const Config& config, Source last = Source::kPci);

}  // namespace berth
