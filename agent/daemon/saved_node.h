#pragma once

#include <optional>

#include "agent/reconcile/node_state.h"
#include "config/config.h"
#include "protos/snapshot.pb.h"
#include "providers/snapshot/snapshot_files.h"

namespace berth {

// The Node, as `kubectl get node NAME -o json` prints it, or a part of that.
inline constexpr const char* kNodeObjectFile = "kubernetes-node.json";

// A node as its snapshot shows it.
struct SavedNode {
  NodeState state;
  Config config;  // The reader's, and where that is silent, what the node's agent has told.
  std::optional<facts::AgentReport> report;
  std::vector<std::string> problems;  // With files that are taken as unknown.
};

absl::StatusOr<SavedNode> load_saved_node(const SnapshotFiles& files, Config config);
// Only its Node. Nothing if the snapshot lacks that.
absl::StatusOr<std::optional<ApiNode>> read_saved_api_node(const SnapshotFiles& files);

}  // namespace berth
