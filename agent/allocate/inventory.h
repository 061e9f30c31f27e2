#pragma once

// What the node has to give, in the engine's terms.

#include "agent/reconcile/node_view.h"
#include "qrm/state.h"

namespace berth {

// Where the kubelet does not say what is allocatable, it is worked out from `settings`.
qrm::Inventory inventory_of(const NodeView& view, const KubeletSettings& settings);

// What the kubelet lets all pods together request. It errs on the high side.
Resources totals_of(const NodeView& view, const KubeletSettings& settings,
                    const qrm::Inventory& inventory);

// The system's and the kubelet's reservations together.
Quantity reserved_amount(const KubeletSettings& settings, std::string_view resource);

}  // namespace berth
