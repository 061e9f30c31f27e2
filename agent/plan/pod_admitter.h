#pragma once

// Takes a plan's pods one after another through all that would judge them on the node.

#include <absl/status/statusor.h>

#include "agent/plan/claim_supply.h"
#include "agent/plan/extended_resources.h"
#include "agent/plan/node_match.h"
#include "agent/plan/node_requests.h"
#include "agent/plan/plan_notes.h"
#include "qrm/planner.h"

namespace berth {

class PodAdmitter {
 public:
  // All of it must outlive the PodAdmitter.
  struct Setting {
    const NodeState& node;
    const KubeletModel& kubelet;
    bool kubelet_decides = false;  // Alone, or ahead of Berth's policy.
    // Set if the policy chooses the devices, which on a live node the kubelet would.
    const qrm::KubeletFirst* live = nullptr;
    qrm::Planner& planner;
    NodeMatch& match;
    ClaimSupply& claims;
    PlanNotes& notes;
  };

  explicit PodAdmitter(const Setting& setting);

  // Fails if the request is malformed.
  absl::StatusOr<v1::PodPlan> admit(const v1::PodRequest& request);

 private:
  void note_oddities(const PodSpec& pod) const;
  void drop_unknown_pod_resources(PodSpec& pod) const;
  void note_kubelet_faults(const PodSpec& pod, const qrm::Decision& decision) const;
  [[nodiscard]] std::string live_warning(const PodSpec& pod) const;

  Setting setting_;
  ExtendedResources extended_;
  UnknownRequests unknown_requests_;
  std::set<PodName> running_;
  int pods_seen_ = 0;
  bool is_certain_ = true;  // No pod so far was left to chance.
};

}  // namespace berth
