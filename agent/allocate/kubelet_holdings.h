#pragma once

// Describes the kubelet's allocations in the types that qrm::Engine takes.

#include "agent/reconcile/node_state.h"
#include "qrm/state.h"

namespace berth {

// The devices of active pods, from the device manager's checkpoint. Unlike the pod-resources List,
// this includes devices that only an init container was given.
std::vector<AllocatedDevice> checkpointed_devices(const NodeView& view,
                                                  const KubeletState& checkpoints);

// What the kubelet's managers will hold once they have released what finished pods had, as they do
// before each admission.
qrm::State kubelet_holdings(const NodeView& view, const KubeletState& checkpoints,
                            const qrm::Machine& machine);

bool is_enforcing(const NodeState& node);

// What the kubelet and Berth together have given out.
qrm::State holdings(const NodeState& node, const qrm::Machine& machine);

}  // namespace berth
