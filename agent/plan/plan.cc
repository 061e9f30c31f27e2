#include "agent/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/plan/asked_policy.h"
#include "agent/plan/in_force.h"
#include "agent/plan/kubelet_warnings.h"
#include "agent/plan/pod_admitter.h"
#include "base/status.h"
#include "base/text.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

std::string describe_kubelet(const KubeletModel& model) {
  const KubeletSettings& settings = model.settings;
  return fmt::format("kubelet {}{} (CPU {}, memory {}, topology {}, scope {})",
                     model.section.options.at("kubelet_version"),
                     model.version_is_assumed ? ", assumed" : "", *settings.cpu_policy,
                     *settings.memory_policy, *settings.topology_policy, *settings.topology_scope);
}

void add_kubelet_notes(const NodeState& node, const KubeletModel& kubelet, bool settings_matter,
                       PlanNotes& notes) {
  if (settings_matter) {
    for (const std::string& caveat : kubelet.setting_caveats) notes.add_caveat(caveat);
  }
  for (const std::string& caveat : kubelet.state_caveats) notes.add_caveat(caveat);
  if (settings_matter && kubelet.settings.flags_unseen)
    notes.add(
        "The kubelet's command line is not in view, so this assumes that no flag overrides its "
        "config files.");
  if (!settings_matter || !kubelet.is_what_if) return;
  for (const std::string& failure : startup_failures(kubelet, *node.view->topology))
    notes.add_caveat(failure);
  for (const std::string& step : checkpoints_in_the_way(kubelet, node)) notes.add(step);
}

NodeMatch match_for(const NodeState& node, const v1::PlanRequest& request, const Config& config) {
  Labels labels(request.node_labels().begin(), request.node_labels().end());
  labels.insert(config.node_labels.begin(), config.node_labels.end());
  return {node, request.node_name(), config.name_of_node(*node.view->topology), std::move(labels)};
}

absl::Status admit_all(const v1::PlanRequest& request, PodAdmitter admitter,
                       v1::PlanResponse& response) {
  const TimePoint deadline = Clock::now() + kLongestPlan;
  for (const v1::PodRequest& asked : request.pods()) {
    if (Clock::now() > deadline) {
      return absl::DeadlineExceededError(
          fmt::format("stopped after {} pods in {}; plan fewer at once", response.pods_size(),
                      format_duration(kLongestPlan)));
    }
    auto plan = admitter.admit(asked);
    RETURN_IF_ERROR(with_context(plan.status(), "pod " + excerpt(asked.name())));
    *response.add_pods() = *std::move(plan);
  }
  return absl::OkStatus();
}

void note_assumed_max_pods(const NodeState& node, const KubeletModel& kubelet,
                           const v1::PlanResponse& response, PlanNotes& notes) {
  const bool knows_max_pods = kubelet.settings.is_complete || kubelet.settings.max_pods ||
                              (node.api_node() != nullptr && !kubelet.changes_allocatable);
  if (!knows_max_pods && std::ranges::count(response.pods(), "OutOfpods", &v1::PodPlan::reason) > 0)
    notes.add_caveat(
        fmt::format("The kubelet's maxPods could not be read, so this assumes --max-pods={}.",
                    kDefaultMaxPods));
}

// What one plan is made from.
struct PlanInput {
  const NodeState& node;
  const v1::PlanRequest& request;
  const Config& config;
  const KubeletModel& kubelet;
  const AskedPolicy& asked;
  qrm::Plugins* plugins = nullptr;
};

absl::Status plan_pods(const PlanInput& input, PlanNotes& notes, v1::PlanResponse& response) {
  const auto& [node, request, config, kubelet, asked, plugins] = input;
  const NodeView& view = *node.view;
  qrm::Inventory inventory = inventory_of(view, kubelet.settings);
  inventory.predicts_kubelet = !asked.section;
  if (asked.section) std::erase_if(inventory.devices, is_cpu_token);
  ClaimSupply claims(node, request);
  for (const DeviceRef& device : claims.unseen_devices())
    inventory.devices.emplace_back(as_unit(device)).healthy = false;
  const auto made =
      qrm::Engine::make(asked.section.value_or(kubelet.section), view.topology, inventory);
  if (!made.ok() && !asked.section) {
    // These name the settings as the kubelet does.
    const std::vector<std::string> failures = startup_failures(kubelet, *view.topology);
    if (!failures.empty())
      return absl::InvalidArgumentError(fmt::to_string(fmt::join(failures, " ")));
  }
  RETURN_IF_ERROR(made.status());
  const qrm::Engine& engine = *made;
  std::optional<qrm::KubeletFirst> live;
  if (asked.section) {
    ASSIGN_OR_RETURN(live, qrm::KubeletFirst::make(kubelet.section, view.topology, inventory,
                                                   asked.cpu_resource));
  }
  // Elsewhere a policy is a what-if, and shows the devices that it would choose itself.
  const bool is_live = live && (is_enforcing(node) || !asked.cpu_resource.empty());
  const bool kubelet_decides = !asked.section || is_live;
  const qrm::KubeletFirst* other_choice = live && !is_live ? &*live : nullptr;

  add_kubelet_notes(node, kubelet, kubelet_decides, notes);
  if (kubelet_decides) {
    response.set_kubelet_version(kubelet.section.options.at("kubelet_version"));
    response.set_kubelet_version_assumed(kubelet.version_is_assumed);
  }
  if (asked.section && view.dra_drivers.contains(kMemoryDriver))
    notes.add_caveat(
        "The DRA driver dra.memory pins memory here, so Berth would not pin it as shown.");
  if (asked.section && view.dra_drivers.contains(kCpuDriver))
    notes.add_caveat("The DRA driver dra.cpu sets cpusets here, so Berth would not enforce this.");
  for (const std::string& objection : engine.policy().objections(engine.machine()))
    notes.add(objection);
  const qrm::State held = holdings(node, engine.machine());
  qrm::Planner planner(engine, held, node_allocatable(node, kubelet, inventory, held), plugins,
                       is_live ? &*live : nullptr);
  NodeMatch match = match_for(node, request, config);
  RETURN_IF_ERROR(admit_all(request,
                            PodAdmitter({.node = node,
                                         .kubelet = kubelet,
                                         .kubelet_decides = kubelet_decides,
                                         .live = other_choice,
                                         .planner = planner,
                                         .match = match,
                                         .claims = claims,
                                         .notes = notes}),
                            response));
  note_assumed_max_pods(node, kubelet, response, notes);
  const auto has_planned_devices = [](const Allocation& allocation) {
    return allocation.allocated_by == AllocatedBy::kPlan &&
           std::ranges::any_of(allocation.devices,
                               [](const AllocatedDevice& one) { return !one.ref.from_dra; });
  };
  if (other_choice != nullptr &&
      std::ranges::any_of(planner.state().allocations, has_planned_devices))
    notes.add(
        "The devices are those that the policy would choose. On a live node the kubelet chooses "
        "them, and CPUs and memory follow. Set cpu_resource to steer its choice.");
  for (const auto& [name, cpus] : engine.pools(planner.state()))
    (*response.mutable_pools())[pool_title(name)] = cpus.str();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::PlanResponse> make_plan(const NodeState& node, const v1::PlanRequest& request,
                                           const Config& config, qrm::Plugins* plugins) {
  if (request.pods_size() > static_cast<int>(kMostPlannedPods))
    return absl::InvalidArgumentError(fmt::format("more than {} pods", kMostPlannedPods));
  const std::string version =
      request.kubelet_version().empty() ? config.kubelet_version : request.kubelet_version();
  ASSIGN_OR_RETURN(
      const KubeletModel kubelet,
      model_kubelet(node, {request.kubelet_flags().begin(), request.kubelet_flags().end()},
                    version));
  ASSIGN_OR_RETURN(AskedPolicy asked, asked_policy(node, request, config));
  std::optional<qrm::Section>& section = asked.section;
  if (section && section->policy == "static" && !request.kubelet_version().empty())
    section->options["kubelet_version"] = version;

  v1::PlanResponse response;
  PlanNotes notes;
  if (section) {
    response.set_policy(title_of(*section));
  } else if (is_enforcing(node) && !request.kubelet_flags().contains("cpu-manager-policy")) {
    ASSIGN_OR_RETURN(const PolicyInForce in_force, policy_in_force(node, config));
    section = in_force.section;
    response.set_policy(title_of(*section) + ", which Berth enforces here");
    if (section->line == 0)
      notes.add_caveat(
          "The policy's options and rules are not known here, so this uses its defaults. Give its "
          "file with --config.");
  } else {
    response.set_policy(describe_kubelet(kubelet));
  }
  RETURN_IF_ERROR(plan_pods({node, request, config, kubelet, asked, plugins}, notes, response));
  notes.write_to(response);
  return response;
}

}  // namespace berth
