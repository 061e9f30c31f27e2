#pragma once

// Adds what the kubelet's settings and checkpoints tell to the pods that it lists.

#include "agent/reconcile/node_view.h"

namespace berth {

// An old kubelet lists the shared pool as the CPUs of each container that has none of its own. This
// takes them off those containers.
void forget_listed_pool(const KubeletReading& reading, NodeView& view);

// Call it after the runtime's UIDs are in the view, since the checkpoints go by UID.
void add_kubelet_state(const KubeletReading& reading, NodeView& view);

}  // namespace berth
