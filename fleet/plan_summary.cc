#include "fleet/plan_summary.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "agent/plan/plan.h"
#include "base/status.h"

namespace berth::fleet {
namespace {

bool is_replica_of(v1::PodRequest pod, const v1::PodRequest& first) {
  pod.set_name(first.name());
  return google::protobuf::util::MessageDifferencer::Equals(pod, first);
}

// The Node's name is known even where its snapshot lacks the Node.
absl::StatusOr<v1::PlanResponse> plan_on_node(v1::PlanRequest request, const std::string& node,
                                              const SavedNode& saved) {
  request.set_node_name(node);
  return make_plan(saved.state, request, saved.config, nullptr);
}

// Empty if the plan is exact.
std::string first_doubt(const v1::PlanResponse& plan) {
  if (!plan.approximate()) return "";
  if (!plan.pods(0).not_judged().empty()) return plan.pods(0).not_judged(0);
  if (!plan.caveats().empty()) return plan.caveats(0);
  return "whether its later replicas fit";
}

template <typename Groups>
void add_groups(const Groups& groups,
                google::protobuf::RepeatedPtrField<v1::FleetPlan::Group>& list) {
  for (const auto& [cause, group] : groups) {
    v1::FleetPlan::Group& entry = *list.Add();
    entry.set_cause(cause.phrase(group.nodes.size(), group.highest_limit));
    entry.mutable_nodes()->Add(group.nodes.begin(), group.nodes.end());
  }
  std::stable_sort(list.pointer_begin(), list.pointer_end(),
                   [](const auto* a, const auto* b) { return a->nodes_size() > b->nodes_size(); });
}

}  // namespace

PlanSummary::PlanSummary(const Manifests& manifests) {
  all_.mutable_device_classes()->Add(manifests.device_classes.begin(),
                                     manifests.device_classes.end());
  const v1::PlanRequest without_pods = all_;
  for (const v1::PodRequest& pod : manifests.pods) {
    if (workloads_.empty() || !is_replica_of(pod, workloads_.back().request.pods(0)))
      workloads_.push_back({.request = without_pods});
    *workloads_.back().request.add_pods() = *all_.add_pods() = pod;
  }
}

absl::StatusOr<PlanSummary::Outcome> PlanSummary::outcome_of(const v1::PlanRequest& request,
                                                             const v1::PlanResponse& plan,
                                                             const std::string& node,
                                                             const SavedNode& saved) {
  Outcome outcome{.admitted = static_cast<std::uint64_t>(
                      std::ranges::count_if(plan.pods(), &v1::PodPlan::admitted))};
  if (outcome.admitted == 0) {
    ASSIGN_OR_RETURN(outcome.cause,
                     cause_of_refusal(request.pods(0), plan.pods(0), node, saved.state));
    if (outcome.cause->cause.is_sure) return outcome;
  }
  const std::string doubt = first_doubt(plan);
  if (doubt.empty()) return outcome;
  outcome.is_judged = false;
  if (!outcome.cause) outcome.cause = {{.verb = "would", .words = "take it"}};
  outcome.cause->cause.words_after += fmt::format(
      " (not judged: {})", doubt.ends_with('.') ? doubt.substr(0, doubt.size() - 1) : doubt);
  return outcome;
}

absl::StatusOr<v1::PlanResponse> PlanSummary::add(const std::string& node, const SavedNode& saved) {
  ASSIGN_OR_RETURN(v1::PlanResponse together, plan_on_node(all_, node, saved));
  std::vector<Outcome> outcomes;
  for (const Workload& workload : workloads_) {
    v1::PlanResponse alone;
    if (workloads_.size() > 1) {
      ASSIGN_OR_RETURN(alone, plan_on_node(workload.request, node, saved));
    }
    ASSIGN_OR_RETURN(
        outcomes.emplace_back(),
        outcome_of(workload.request, workloads_.size() > 1 ? alone : together, node, saved));
  }

  const std::lock_guard lock(mutex_);
  if (!together.approximate() && std::ranges::all_of(together.pods(), &v1::PodPlan::admitted))
    fitting_all_.insert(node);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    Workload& workload = workloads_[i];
    (outcome.is_judged ? workload.room : workload.room_not_judged) += outcome.admitted;
    if (!outcome.cause) {
      workload.fitting.insert(node);
      continue;
    }
    Group& group =
        (outcome.is_judged ? workload.refused : workload.not_judged)[outcome.cause->cause];
    group.nodes.insert(node);
    group.highest_limit = std::max(group.highest_limit, outcome.cause->limit);
  }
  return together;
}

v1::FleetPlan PlanSummary::finish() {
  v1::FleetPlan plan;
  for (const Workload& workload : workloads_) {
    v1::FleetPlan::Workload& entry = *plan.add_workloads();
    entry.set_namespace_(workload.request.pods(0).namespace_());
    entry.set_pod(workload.request.pods(0).name());
    entry.set_replicas(workload.request.pods_size());
    entry.set_could_take(std::min<std::uint64_t>(workload.room, entry.replicas()));
    entry.set_could_take_not_judged(
        std::min<std::uint64_t>(workload.room_not_judged, entry.replicas() - entry.could_take()));
    entry.mutable_fitting_nodes()->Add(workload.fitting.begin(), workload.fitting.end());
    add_groups(workload.not_judged, *entry.mutable_not_judged());
    add_groups(workload.refused, *entry.mutable_refused());
  }
  plan.mutable_nodes_fitting_all()->Add(fitting_all_.begin(), fitting_all_.end());
  return plan;
}

}  // namespace berth::fleet
