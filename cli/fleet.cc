// The commands of `berth fleet`. A node that did not answer makes the exit status 2, unless its
// answer could not have changed it.

#include "render/fleet.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/serve/node_message.h"
#include "base/os/files.h"
#include "base/status.h"
#include "cli/answers.h"
#include "cli/fleet_access.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "fleet/check_summary.h"
#include "fleet/plan_summary.h"
#include "fleet/saved_fleet.h"
#include "fleet/status_summary.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {
namespace {

Outcome unless_unreachable(Answer answer, const fleet::Unreachable& unreachable) {
  if (unreachable.empty()) return answer;
  return absl::UnavailableError(count_of(unreachable.size(), "node") + " did not answer");
}

// The access ends before anything is printed, so that a closed pipe leaves no kubectl behind.
absl::StatusOr<fleet::Unreachable> visit_fleet(
    const Arguments& arguments, const FleetAccess::VisitSaved& visit,
    const std::function<absl::Status(std::size_t nodes)>& check_size = nullptr) {
  ASSIGN_OR_RETURN(FleetAccess access, FleetAccess::open(arguments));
  RETURN_IF_ERROR(access.select());
  if (check_size) {
    RETURN_IF_ERROR(check_size(access.size()));
  }
  return access.for_each_node(visit);
}

struct FoundPod {
  std::map<std::string, v1::Node> nodes;  // Those that have a pod of the name.
  fleet::Unreachable unreachable;
  std::string absence;  // What the API server tells of a pod that no node has.
};

absl::StatusOr<FoundPod> search_for_pod(const Arguments& arguments, const v1::PodSelection& pod) {
  FoundPod found{.absence = "is on no node"};
  ASSIGN_OR_RETURN(FleetAccess access, FleetAccess::open(arguments));
  // A user who may not read the Pod can still ask every node.
  const auto place = access.api() != nullptr ? fleet::find_pod(*access.api(), pod)
                                             : absl::PermissionDeniedError("");
  if (absl::IsNotFound(place.status())) return FoundPod{.absence = "does not exist"};
  if (!place.ok() && !absl::IsPermissionDenied(place.status())) return place.status();
  if (place.ok() && place->node.empty())
    return FoundPod{.absence =
                        "has not been scheduled; berth fleet plan tells which nodes would take it"};
  if (place.ok() && !place->failure.empty())
    return FoundPod{
        .absence = fmt::format(
            "has failed on {} with {}\nkubectl describe pod shows Berth's explanation of a refusal",
            place->node, printable(place->failure))};
  if (place.ok())
    found.absence = fmt::format("is bound to {}, whose kubelet does not list it", place->node);
  RETURN_IF_ERROR(access.select(place.ok() ? place->node : ""));
  std::mutex mutex;
  found.unreachable = access.for_each_node([&](const std::string& node, const SavedNode& saved) {
    constexpr std::size_t kMostShown = 2;
    const auto is_it = [&](const PodView& one) {
      return name_of_pod(one) == PodName(pod.namespace_(), pod.pod());
    };
    if (std::ranges::none_of(saved.state.view->pods, is_it)) return absl::OkStatus();
    const std::lock_guard lock(mutex);
    found.nodes[node] = to_message(saved.state, Clock::now());
    if (found.nodes.size() > kMostShown) found.nodes.erase(std::prev(found.nodes.end()));
    return absl::OkStatus();
  });
  return found;
}

absl::StatusOr<std::pair<std::size_t, fleet::Unreachable>> save_fleet(const Arguments& arguments) {
  ASSIGN_OR_RETURN(FleetAccess access, FleetAccess::open(arguments));
  RETURN_IF_ERROR(access.select());
  RETURN_IF_ERROR(make_directories(arguments.path));
  fleet::Unreachable unreachable =
      access.for_each_snapshot([&](const std::string& node, const SnapshotFiles& files) {
        return fleet::save_node(arguments.path, node, files);
      });
  for (const v1::UnreachableNode& node : unreachable) {
    RETURN_IF_ERROR(fleet::save_unreachable(arguments.path, node));
  }
  return std::pair(access.size() - unreachable.size(), std::move(unreachable));
}

}  // namespace

Outcome fleet_status(const Arguments& arguments) {
  fleet::StatusSummary summary;
  const auto visit = [&](const std::string& node, const SavedNode& saved) {
    summary.add(node, saved);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const fleet::Unreachable unreachable, visit_fleet(arguments, visit));
  v1::FleetStatus status = summary.finish();
  *status.mutable_unreachable() = unreachable;
  RETURN_IF_ERROR(
      print(arguments.json() ? render::json_document(status) : render::fleet_status(status)));
  return unless_unreachable(Answer::kFine, unreachable);
}

Outcome fleet_check(const Arguments& arguments) {
  fleet::CheckSummary summary;
  const auto visit = [&](const std::string& node, const SavedNode& saved) {
    summary.add(node, saved, !arguments.config_file.empty());
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const fleet::Unreachable unreachable, visit_fleet(arguments, visit));
  v1::FleetCheck check = summary.finish();
  *check.mutable_unreachable() = unreachable;
  RETURN_IF_ERROR(print(arguments.json() ? render::fleet_check_json(check)
                                         : render::fleet_check(check, wants_colour())));
  const auto fails = [&](const v1::FleetCheck::NodeFinding& entry) {
    return fails_check(entry.finding(), arguments);
  };
  if (std::ranges::any_of(check.findings(), fails)) return Answer::kBad;
  return unless_unreachable(Answer::kFine, unreachable);
}

Outcome fleet_plan(const Arguments& arguments) {
  constexpr std::size_t kMostPodsInJson = 250'000;
  ASSIGN_OR_RETURN(const Manifests manifests, read_pods(arguments));
  if (manifests.pods.empty()) return left_out_error(manifests);
  fleet::PlanSummary summary(manifests);
  if (summary.workloads() > fleet::PlanSummary::kMostWorkloads)
    return absl::InvalidArgumentError(fmt::format("more than {} different pods; plan fewer at once",
                                                  fleet::PlanSummary::kMostWorkloads));
  std::size_t asked_nodes = 0;
  const auto check_size = [&](std::size_t nodes) {
    asked_nodes = nodes;
    if (!arguments.json() || nodes * manifests.pods.size() <= kMostPodsInJson)
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        fmt::format("the JSON would list more than {} pods over all nodes; use -l or the table",
                    kMostPodsInJson));
  };
  std::mutex mutex;
  std::map<std::string, std::string> json_by_node;
  const auto visit = [&](const std::string& node, const SavedNode& saved) -> absl::Status {
    ASSIGN_OR_RETURN(v1::PlanResponse own, summary.add(node, saved));
    if (!arguments.json()) return absl::OkStatus();
    add_what_the_manifests_lack(manifests, own);
    std::string line = render::node_plan_json(node, own);
    const std::lock_guard lock(mutex);
    json_by_node[node] = std::move(line);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const fleet::Unreachable unreachable, visit_fleet(arguments, visit, check_size));

  v1::FleetPlan plan = summary.finish();
  plan.set_asked_nodes(asked_nodes);
  *plan.mutable_unreachable() = unreachable;
  plan.mutable_left_out()->Add(manifests.left_out.begin(), manifests.left_out.end());
  for (const auto* texts : {&manifests.caveats, &manifests.notes})
    plan.mutable_notes()->Add(texts->begin(), texts->end());
  RETURN_IF_ERROR(print(arguments.json() ? render::fleet_plan_json(plan, json_by_node)
                                         : render::fleet_plan(plan)));
  if (!manifests.left_out.empty()) return left_out_error(manifests);
  const auto has_room = [](const v1::FleetPlan::Workload& one) {
    return one.could_take() + one.could_take_not_judged() == one.replicas();
  };
  if (std::ranges::all_of(plan.workloads(), has_room)) return Answer::kFine;
  return unless_unreachable(Answer::kBad, unreachable);
}

Outcome fleet_explain(const Arguments& arguments) {
  // Before a bare name, -n is the pod's namespace, as kubectl has it, and not that of the agents.
  Arguments search = arguments;
  if (arguments.path.find('/') == std::string::npos && !arguments.namespace_name.empty())
    search.path = std::exchange(search.namespace_name, "") + '/' + arguments.path;
  ASSIGN_OR_RETURN(const v1::PodSelection pod, parse_pod_name(search.path));
  ASSIGN_OR_RETURN(const FoundPod found, search_for_pod(search, pod));
  if (found.nodes.empty() && !found.unreachable.empty())
    return absl::UnavailableError("no node that answered has the pod, and " +
                                  std::string(trim(render::unreachable_nodes(found.unreachable))));
  if (found.nodes.empty()) {
    note(fmt::format("the pod {} {}", excerpt(search.path), found.absence));
    return Answer::kBad;
  }
  const auto& [name, node] = *found.nodes.begin();
  if (found.nodes.size() > 1)
    note(fmt::format("other nodes have a pod of that name too, such as {}",
                     std::next(found.nodes.begin())->first));
  v1::Explanation explanation = *explain_named_pod(node, pod);
  explanation.set_node(name);
  RETURN_IF_ERROR(print(arguments.json()
                            ? render::json_document(explanation)
                            : fmt::format("On the node {}:\n{}", name,
                                          render::explanation(explanation, wants_colour()))));
  return Answer::kFine;
}

Outcome fleet_snapshot(const Arguments& arguments) {
  if (!list_directory(arguments.path).empty())
    return absl::AlreadyExistsError(arguments.path + ": is not empty; name a new folder");
  if (arguments.path == "-")
    return absl::InvalidArgumentError("a fleet is saved to a folder, not to standard output");
  ASSIGN_OR_RETURN(const auto saved, save_fleet(arguments));
  RETURN_IF_ERROR(
      print(fmt::format("Wrote {} to {}. Read it with: berth fleet status --from {}\n{}",
                        count_of(saved.first, "node"), arguments.path, arguments.path,
                        render::unreachable_nodes(saved.second))));
  return unless_unreachable(Answer::kFine, saved.second);
}

}  // namespace berth::cli
