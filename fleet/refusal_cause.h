#pragma once

#include <compare>

#include "agent/reconcile/node_state.h"
#include "protos/plan.pb.h"

namespace berth::fleet {

// Why a node does not take a pod, in words that are the same for all nodes with that cause.
struct Cause {
  std::string_view verb;  // In the plural: have, are, do or would.
  std::string words;
  // If the cause is a limit: its resource, and the words after the amount.
  std::string limited_resource;
  std::string words_after;
  bool is_sure = true;  // False if it depends on what a plan may only have assumed.

  // "have at most 16 CPUs", to follow the number of nodes. `limit` is the highest of theirs.
  [[nodiscard]] std::string phrase(std::size_t nodes, Quantity limit) const;
  auto operator<=>(const Cause&) const = default;
};

struct NodeCause {
  Cause cause;
  Quantity limit;
};

// What no free resource would mend comes first: a selector, a cordon, a taint, a missing device.
absl::StatusOr<NodeCause> cause_of_refusal(const v1::PodRequest& request, const v1::PodPlan& plan,
                                           const std::string& name, const NodeState& node);

}  // namespace berth::fleet
