#pragma once

#include "agent/reconcile/node_view.h"

namespace berth {

// Adds what the API server says to the pods that the kubelet or the runtime has. A pod that only
// the API server has is not on the node yet, and stays out of the view.
void join_api(const ApiReading& reading, NodeView& view);

}  // namespace berth
