#pragma once

// HAMi's scheduler chooses a pod's GPUs, and its device plugin hands those to the containers,
// whichever ids the kubelet has picked.

#include <string_view>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "model/device_index.h"

namespace berth {

// The GPUs' UUIDs in "UUID,NVIDIA,6000,40:UUID,...:;", for each container that has some.
std::vector<std::vector<std::string_view>> parse_hami_devices(std::string_view annotation);

// Points the containers' GPU ids at the hardware that HAMi's annotation names.
void join_hami(const Readings& readings, const DeviceIndex& index, NodeView& view);

}  // namespace berth
