#pragma once

// HAMi's scheduler chooses a pod's GPUs, and its device plugin hands those to the containers,
// whichever ids the kubelet has picked.

#include "agent/reconcile/node_view.h"
#include "model/device_index.h"

namespace berth {

// Points the containers' GPU ids at the hardware that HAMi's annotation names.
void join_hami(const Readings& readings, const DeviceIndex& index, NodeView& view);

}  // namespace berth
