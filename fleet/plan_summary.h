#pragma once

#include <map>
#include <mutex>
#include <set>

#include "agent/daemon/saved_node.h"
#include "agent/plan/manifest/manifests.h"
#include "fleet/refusal_cause.h"
#include "protos/fleet.pb.h"

namespace berth::fleet {

// Plans the manifests' pods on many nodes, and groups the nodes by how each workload fares.
class PlanSummary {
 public:
  static constexpr std::size_t kMostWorkloads = 100;

  explicit PlanSummary(const Manifests& manifests);
  [[nodiscard]] std::size_t workloads() const { return workloads_.size(); }

  // From any thread. Returns the node's plan for all the pods in order.
  absl::StatusOr<v1::PlanResponse> add(const std::string& node, const SavedNode& saved);
  v1::FleetPlan finish();

 private:
  struct Group {
    std::set<std::string> nodes;
    Quantity highest_limit;
  };
  // Replicas of one pod.
  struct Workload {
    v1::PlanRequest request;
    std::uint64_t room = 0;
    std::uint64_t room_not_judged = 0;
    std::set<std::string> fitting;
    std::map<Cause, Group> not_judged;
    std::map<Cause, Group> refused;
  };
  // How one workload fares on one node.
  struct Outcome {
    std::uint64_t admitted = 0;
    std::optional<NodeCause> cause;  // Nothing if it fits.
    bool is_judged = true;
  };

  static absl::StatusOr<Outcome> outcome_of(const v1::PlanRequest& request,
                                            const v1::PlanResponse& plan, const std::string& node,
                                            const SavedNode& saved);

  v1::PlanRequest all_;
  std::mutex mutex_;  // For all but the requests.
  std::vector<Workload> workloads_;
  std::set<std::string> fitting_all_;
};

}  // namespace berth::fleet
