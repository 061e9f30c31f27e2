#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Joins the readings into a view that has no findings or revision yet. Only a current reading of
// the runtime may say that a pod which a restarted kubelet has not listed is gone.
NodeView join(const Readings& readings, std::shared_ptr<const Topology> topology,
              const ReportSettings& settings, bool runtime_is_current);

// Fills in what follows from the containers' holdings: each one's alignment, and the totals.
void sum_up(NodeView& view);

}  // namespace berth
