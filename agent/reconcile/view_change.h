#pragma once

#include <functional>
#include <span>
#include <vector>

#include "agent/reconcile/node_view.h"

namespace berth {

// Calls visit(before, after) for each namespace and name under which the pods differ. A side
// is usually one pod or none.
void for_each_changed_name(
    const NodeView& before, const NodeView& after,
    const std::function<void(std::span<const PodView>, std::span<const PodView>)>& visit);

// Those of `these` that are not among `those`. Both are sorted.
std::vector<Finding> findings_without(const std::vector<Finding>& these,
                                      const std::vector<Finding>& those);

}  // namespace berth
