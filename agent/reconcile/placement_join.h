#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Adds Berth's placements to the view's containers. In a dry run they are recorded only as
// decisions, and the containers' resources stay as they are.
void join_placements(const std::shared_ptr<const PlacementReading>& reading, NodeView& view);

}  // namespace berth
