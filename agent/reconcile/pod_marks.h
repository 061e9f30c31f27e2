#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Gives each pod that holds something the letter or digit that stands for it in `berth status` and
// on the node map. A pod keeps the mark that it has in `previous`, which may be null. There are 62
// marks, and pods with exclusive CPUs come first.
void mark_pods(const NodeView* previous, std::vector<PodView>& pods);

}  // namespace berth
