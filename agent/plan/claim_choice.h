#pragma once

#include <functional>
#include <optional>

#include "agent/plan/claim_supply.h"
#include "agent/plan/plan_notes.h"
#include "qrm/planner.h"

namespace berth {

inline constexpr std::string_view kClaimsUnsatisfied = "DynamicResources";

// Which devices the scheduler could give one pod's claims, and what that means for its CPUs. The
// scheduler knows nothing of CPUs, so the plan shows the best case and tells the worst.
class ClaimChoice {
 public:
  // `supply` and `planner` must outlive it.
  ClaimChoice(std::vector<v1::ClaimRequest> claims, ClaimSupply& supply,
              const qrm::Planner& planner)
      : claims_(std::move(claims)), supply_(&supply), planner_(&planner) {}

  // Gives the pod its best case, if Berth's policy is to place it beside that. Refuses it if too
  // few devices are free.
  qrm::MaybeRefusal choose(PodSpec& pod, std::vector<std::string>& not_judged, PlanNotes& notes);
  // For a pod that the kubelet has admitted.
  void take_devices(const PodSpec& pod);
  // Adds the devices and the two cases to an admitted pod's plan.
  void describe(v1::PodPlan& plan) const;
  // False if the scheduler's choice bears on the pod's CPUs.
  [[nodiscard]] bool is_certain() const {
    return !alignment_ || alignment_->best_case() == alignment_->worst_case();
  }

 private:
  struct Pick {
    const v1::ClaimRequest* claim = nullptr;
    const v1::ClaimRequest::Request* request = nullptr;  // Null for a claim that the node has.
    const DeviceRef* device = nullptr;
    bool admin_access = false;

    [[nodiscard]] bool serves(const std::string& container, const Topology& topology) const;
    bool operator==(const Pick&) const = default;
  };
  using Picks = std::vector<Pick>;
  // Of a device for a request, given the picks so far. The lowest is taken.
  using Rank = std::function<int(const Pick&, const Picks&)>;

  [[nodiscard]] const Topology& topology() const { return *planner_->engine().machine().topology; }
  // Sets `shortage_` if it fails.
  std::optional<Picks> pick_all(const PodSpec& pod, const Rank& rank);
  bool pick(const v1::ClaimRequest& claim, const v1::ClaimRequest::Request& request,
            const Rank& rank, Picks& picks);
  // Adds `count` of the free ones that do not overlap, or else none.
  bool take_lowest(std::size_t count, Picks free, const Rank& rank, Picks& picks) const;
  [[nodiscard]] bool may_need_backtracking() const;
  [[nodiscard]] bool has_unknown_stock() const;
  [[nodiscard]] std::vector<Rank> ranks_for(const PodSpec& pod) const;
  [[nodiscard]] PodSpec with_devices(PodSpec pod, const Picks& picks) const;
  // Nothing if no pinned container has a device whose NUMA nodes are known.
  [[nodiscard]] std::optional<bool> is_aligned(const qrm::Decision& decision,
                                               const Picks& picks) const;
  void compare_cases(const PodSpec& pod);

  std::vector<v1::ClaimRequest> claims_;
  ClaimSupply* supply_;
  const qrm::Planner* planner_;

  Picks best_;
  std::optional<v1::ClaimAlignment> alignment_;
  std::string shortage_;
  std::set<const ClaimSupply::Stock*> consulted_;
};

// The pod's own claims, and one for each extended resource that a DeviceClass backs. Those are
// taken out of the pod, since the kubelet does not count them. `is_counted` tells the resources
// that it does.
std::vector<v1::ClaimRequest> claims_of(const v1::PodRequest& request, const ClaimSupply& supply,
                                        const std::function<bool(const std::string&)>& is_counted,
                                        PodSpec& pod);

}  // namespace berth
