#pragma once

#include "agent/reconcile/node_state.h"
#include "model/desired.h"

namespace berth::allocate {

// For the kubelet's exclusive CPUs as for Berth's. `to_own_cpus` matches "namespace/pod".
DesiredInterrupts desired_interrupts(const NodeState& node,
                                     const std::vector<Pattern>& to_own_cpus);

}  // namespace berth::allocate
