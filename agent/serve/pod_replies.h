#pragma once

#include <string>

#include "agent/reconcile/node_view.h"

namespace berth {

// Serialised v1 replies: the kubelet's own bytes, sorted, with Katalyst's fields added.
std::string list_reply(const NodeView& view);
// Needs view.allocatable.
std::string allocatable_reply(const NodeView& view);
std::string get_reply(const NodeView& view, const PodView& pod);

}  // namespace berth
