#pragma once

// Goes through the nodes of a fleet, wherever their snapshots come from.

#include <functional>
#include <string>
#include <vector>

#include "protos/fleet.pb.h"
#include "providers/snapshot/snapshot_files.h"

namespace berth::fleet {

inline constexpr std::size_t kMostNodes = 20'000;

struct Node {
  std::string name;
  // It may block, and is called on any thread.
  std::function<absl::StatusOr<SnapshotFiles>()> fetch;
};

using Unreachable = google::protobuf::RepeatedPtrField<v1::UnreachableNode>;
using Visit = std::function<absl::Status(const std::string& node, const SnapshotFiles& files)>;
using OnProgress = std::function<void(std::size_t done)>;

// Fetches up to `at_once` nodes at a time, and visits as many of them at a time as there are CPUs.
// A node's files are dropped after its visit. Returns the nodes for which either has failed, by
// name.
Unreachable for_each_node(const std::vector<Node>& nodes, std::size_t at_once, const Visit& visit,
                          const OnProgress& on_progress);

}  // namespace berth::fleet
