#pragma once

// Reads what a pod demands of its node, other than resources.

#include "agent/plan/manifest/fields.h"
#include "protos/plan.pb.h"

namespace berth {

// Adds the node selector and the tolerations, of a pod's spec or a RuntimeClass's `scheduling`.
void read_selector_and_tolerations(const Fields& spec, v1::PodRequest& pod);
// Those, and the node's name, the operating system and the affinity.
void read_node_demands(const Fields& spec, v1::PodRequest& pod);

}  // namespace berth
