#pragma once

// Describes the node's allocatable resources in the types that qrm::Engine takes.

#include "agent/reconcile/node_view.h"
#include "qrm/state.h"

namespace berth {

// Where the kubelet does not say what is allocatable, it is worked out from `settings`.
qrm::Inventory inventory_of(const NodeView& view, const KubeletSettings& settings);
qrm::Inventory inventory_without_devices(const NodeView& view, const KubeletSettings& settings);

// A DRA driver's device as policies take it: with NUMA nodes as if a plugin had reported them, and
// with nothing that differs between its holders.
DeviceRef as_unit(const DeviceRef& claimed);

}  // namespace berth
