#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Gives the view's containers what Berth has placed them on. A dry run's placements are only told.
void join_placements(const PlacementReading& reading, NodeView& view);

}  // namespace berth
