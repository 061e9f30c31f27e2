#pragma once

#include <memory>

#include "agent/daemon/saved_node.h"
#include "cli/commands.h"
#include "fleet/cluster.h"

namespace berth::cli {

// The nodes that a `berth fleet` command is about: those of --from, or else the cluster's.
class FleetAccess {
 public:
  using VisitSaved = std::function<absl::Status(const std::string& node, const SavedNode& saved)>;

  static absl::StatusOr<FleetAccess> open(const Arguments& arguments);

  // Null with --from.
  [[nodiscard]] const fleet::KubectlProxy* api() const { return api_.get(); }
  // Finds the nodes, or in a cluster only the one that is named. Fails if there is none.
  absl::Status select(const std::string& node_name = "");
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }

  // These two call `visit` on several threads, and show their progress on a terminal.
  [[nodiscard]] fleet::Unreachable for_each_snapshot(const fleet::Visit& visit) const;
  [[nodiscard]] fleet::Unreachable for_each_node(const VisitSaved& visit) const;

 private:
  std::string from_;
  fleet::ClusterQuery query_;
  Config config_;
  std::unique_ptr<fleet::KubectlProxy> api_;
  std::vector<fleet::Node> nodes_;
};

}  // namespace berth::cli
