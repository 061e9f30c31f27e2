#pragma once

// The view as berth.v1 messages, which both the API and the command line show.

#include "agent/reconcile/node_state.h"
#include "protos/berth.pb.h"

namespace berth {

v1::UnknownCheck to_message(const UnknownCheck& check);
// Without the live values.
v1::Node to_message(const NodeView& view);
v1::Node to_message(const NodeState& state, TimePoint now);

v1::Pod to_message(const NodeView& view, const PodView& pod);
v1::Device to_message(const Device& device);

// Nothing if the difference cannot be expressed as a Change, so that the whole view must be sent.
std::optional<v1::Change> change_between(const NodeView& before, const NodeView& after);

}  // namespace berth
