#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/placement/retry.h"
#include "agent/reconcile/node_state.h"
#include "providers/cgroup/cgroup_tree.h"
#include "providers/runtime/runtime_control.h"

namespace berth {

// Beside a kubelet that pins, gives a drifted container back what the kubelet gave it.
class Repairer {
 public:
  // It acts only on drift that has become a finding. Returns how each update went.
  std::vector<absl::Status> run(const NodeState& node, const CgroupTree& tree,
                                RuntimeControl& runtime, bool update_hooked);
  [[nodiscard]] const std::vector<Finding>& troubles() const { return troubles_; }
  [[nodiscard]] TimePoint next_retry() const;

 private:
  std::map<std::string, Retry> retries_;  // By container id.
  std::vector<Finding> troubles_;
};

// Sends a pin, and has the container's pages follow.
absl::Status apply_update(const Update& update, const Pin& before, const std::string& cgroup,
                          const CgroupTree& tree, RuntimeControl& runtime);

}  // namespace berth
