#pragma once

#include "agent/reconcile/node_view.h"
#include "model/device_index.h"

namespace berth {

// Gives the containers the devices of their DRA claims, and the view what DRA drivers offer. It
// needs the kubelet's reading, and comes after the runtime's pods have been joined.
void join_claims(const Readings& readings, const DeviceIndex& index, NodeView& view);

// The GPUs that a driver is taken to have when its ResourceSlices are unknown: those of its vendor
// that no device plugin offers.
std::vector<DeviceRef> assumed_gpus(const std::string& driver, const NodeView& view);

}  // namespace berth
