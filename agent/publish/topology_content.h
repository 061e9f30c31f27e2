#pragma once

#include <absl/status/statusor.h>
#include <nlohmann/json.hpp>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth::publish {

// The `zones` and `attributes` of the node's NodeResourceTopology.
absl::StatusOr<nlohmann::json> topology_content(const NodeState& node, const Config& config);

// What the scheduler would get wrong about that object, or be harmed by, each with its remedy.
std::vector<std::string> topology_warnings(const nlohmann::json& content, const Config& config);

// What the scheduler compares with its own list, to learn that the numbers cover all its pods.
std::string pod_fingerprint(const std::vector<const PodView*>& pods);

}  // namespace berth::publish
