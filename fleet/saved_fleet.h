#pragma once

// A fleet in a folder: a snapshot for each node, named after it.

#include "fleet/nodes.h"

namespace berth::fleet {

// Each folder and each tar archive in it is a node.
absl::StatusOr<std::vector<Node>> saved_nodes(const std::string& folder,
                                              const std::string& selector);

absl::Status save_node(const std::string& folder, const std::string& node,
                       const SnapshotFiles& files);
// So that the saved fleet does not look whole.
absl::Status save_unreachable(const std::string& folder, const v1::UnreachableNode& node);

}  // namespace berth::fleet
