#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "model/units.h"

namespace berth {

struct SourceState {
  Source source = Source::kKubelet;
  bool up = false;
  std::optional<TimePoint> last_good;  // When that read began.
  std::string error;
  std::uint64_t reads = 0;
  std::uint64_t failures = 0;
};

// The view, and the live values that sit beside it and raise no revision.
struct NodeState {
  std::shared_ptr<const NodeView> view;
  bool ready = false;                // The kubelet's list is fresh.
  std::vector<SourceState> sources;  // Those that are switched on.
  BytesByNode free_memory;
  std::shared_ptr<const UsageReading> usage;
  std::shared_ptr<const KubeletReading> kubelet;  // For its checkpoints.
  std::shared_ptr<const RuntimeReading> runtime;
  std::shared_ptr<const PlacementReading> placement;
};

}  // namespace berth
