#pragma once

// The node as it would be, if a policy's decisions were in force.

#include "agent/reconcile/node_view.h"

namespace berth {

// Whether the kubelet would go on pinning memory. One that pins CPUs too is to be switched, and
// then does neither.
bool kubelet_keeps_memory(const KubeletSettings& kubelet);

// Runs the checks that need only who holds what. The findings are sorted.
std::vector<Finding> judge_placements(const NodeView& view, const Readings& readings,
                                      const ReportSettings& settings);

// The view in which the containers have these placements, in place of whatever CPUs and memory the
// kubelet or Berth has given them. Its findings are those of judge_placements().
NodeView would_be(const NodeView& view, const std::vector<Placement>& placements,
                  const Readings& readings, const ReportSettings& settings);

}  // namespace berth
