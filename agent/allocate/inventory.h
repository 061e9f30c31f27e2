#pragma once

// Describes the node's allocatable resources in the types that qrm::Engine takes.

#include "agent/reconcile/node_view.h"
#include "qrm/state.h"

namespace berth {

// Where the kubelet does not say what is allocatable, it is worked out from `settings`.
qrm::Inventory inventory_of(const NodeView& view, const KubeletSettings& settings);
qrm::Inventory inventory_without_devices(const NodeView& view, const KubeletSettings& settings);

// The node allocatable: what all pods together may request. The estimate errs on the high side.
Resources totals_of(const NodeView& view, const KubeletSettings& settings,
                    const qrm::Inventory& inventory);

// The sum of system-reserved and kube-reserved.
Quantity reserved_amount(const KubeletSettings& settings, std::string_view resource);

}  // namespace berth
