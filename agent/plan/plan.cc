#include "agent/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/plan/asked_policy.h"
#include "agent/plan/in_force.h"
#include "agent/plan/kubelet_model.h"
#include "base/status.h"
#include "base/text.h"
#include "protos/pod_request.h"
#include "qrm/planner.h"

namespace berth {
namespace {

std::string describe_kubelet(const KubeletModel& model) {
  const KubeletSettings& settings = model.settings;
  return fmt::format("kubelet {}{} (CPU {}, memory {}, topology {}, scope {})",
                     model.section.options.at("kubelet_version"),
                     model.version_is_assumed ? ", assumed" : "", *settings.cpu_policy,
                     *settings.memory_policy, *settings.topology_policy, *settings.topology_scope);
}

v1::ContainerPlan to_message(const Allocation& allocation) {
  v1::ContainerPlan message;
  message.set_name(allocation.owner.name);
  message.set_class_(std::string(name_of(allocation.cpu_class)));
  message.set_pool(allocation.pool);
  message.set_cpus(allocation.cpus.str());
  message.set_idle_cpus(allocation.idle.str());
  message.mutable_memory_nodes()->Add(allocation.mems.begin(), allocation.mems.end());
  for (const AllocatedDevice& device : allocation.devices) {
    v1::PlannedDevice& entry = *message.add_devices();
    entry.set_resource(device.ref.resource);
    entry.set_id(device.ref.id);
    entry.mutable_numa_nodes()->Add(device.ref.nodes.begin(), device.ref.nodes.end());
    entry.set_group(device.group);
  }
  for (const auto& [name, cpus] : allocation.groups) (*message.mutable_groups())[name] = cpus.str();
  return message;
}

v1::PodPlan to_message(const PodSpec& pod, const qrm::Verdict& verdict) {
  const qrm::Decision& decision = verdict.decision;
  v1::PodPlan message;
  message.set_namespace_(pod.ref.namespace_name);
  message.set_pod(pod.ref.name);
  message.set_admitted(decision.admitted);
  message.set_reason(decision.reason);
  message.set_explanation(printable(decision.explanation));
  message.set_proven(decision.proven);
  message.set_certain(decision.certain);
  for (const Allocation& allocation : decision.allocations)
    *message.add_containers() = to_message(allocation);
  for (const qrm::Fit& fit : verdict.largest_fits) {
    v1::Fit& entry = *message.add_largest_fits();
    entry.set_container(fit.container);
    for (const auto& [resource, amount] : fit.requests)
      (*entry.mutable_requests())[resource] = amount.str();
  }
  return message;
}

void add_note(const std::string& note, v1::PlanResponse& response) {
  if (std::ranges::count(response.notes(), note) == 0) response.add_notes(note);
}

void add_pod_notes(const PodSpec& pod, const NodeView& view, v1::PlanResponse& response) {
  if (pod.has_pod_resources)
    add_note(
        "A pod with pod-level resources is taken to get no exclusive CPUs or memory, as by the "
        "kubelet's defaults.",
        response);
  for (const auto& [name, text] : pod.annotations) {
    const std::size_t dot = name.find('.', kBerthPrefix.size());
    if (name.starts_with(kBerthPrefix) && dot != std::string::npos &&
        std::ranges::count(pod.containers, name.substr(dot + 1), &ContainerSpec::name) == 0)
      add_note(fmt::format("The annotation {} names no container of its pod.", excerpt(name)),
               response);
  }
  const auto is_it = [&](const PodView& other) {
    return other.is_active() && name_of_pod(other) == name_of_pod(pod);
  };
  if (std::ranges::any_of(view.pods, is_it))
    add_note(fmt::format("{} is on the node already, and is planned as one more.", pod.ref.str()),
             response);
}

// For a plan in which the policy chooses the devices: what a live node would make of the pod, if
// that is worse. `state` is from before the pod.
std::string live_warning(const qrm::Engine& engine, const qrm::KubeletFirst& kubelet,
                         const PodSpec& pod, qrm::State state) {
  const qrm::Decision live = kubelet.plan(engine, pod, state, nullptr);
  if (live.reason == qrm::kPluginError ||
      (live.admitted && !qrm::has_distant_device(engine.machine(), live)))
    return "";
  return " But on a live node the kubelet chooses the devices, and then it can go like this: " +
         live.explanation;
}

bool asks_for_devices(const PodSpec& pod) {
  return std::ranges::any_of(pod.containers, [](const ContainerSpec& container) {
    return std::ranges::any_of(container.resources(), is_device_resource);
  });
}

// `live` is null unless the planner's engine chooses the devices in the kubelet's place.
absl::Status admit_all(const NodeView& view, const v1::PlanRequest& request, qrm::Planner& planner,
                       const qrm::KubeletFirst* live, v1::PlanResponse& response) {
  const TimePoint deadline = Clock::now() + kLongestPlan;
  for (const v1::PodRequest& asked : request.pods()) {
    if (Clock::now() > deadline) {
      return absl::DeadlineExceededError(
          fmt::format("stopped after {} pods in {}; plan fewer at once", response.pods_size(),
                      format_duration(kLongestPlan)));
    }
    auto pod = to_spec(asked);
    RETURN_IF_ERROR(with_context(pod.status(), "pod " + excerpt(asked.name())));
    pod->ref.uid = fmt::format("plan-{}", response.pods_size());
    add_pod_notes(*pod, view, response);
    const bool uncertain_before = !response.pods().empty() && !response.pods().rbegin()->certain();
    const std::string warning = live != nullptr && asks_for_devices(*pod)
                                    ? live_warning(planner.engine(), *live, *pod, planner.state())
                                    : "";
    qrm::Verdict verdict = planner.admit(*pod);
    if (verdict.decision.admitted &&
        !qrm::has_distant_device(planner.engine().machine(), verdict.decision))
      verdict.decision.explanation += warning;
    v1::PodPlan& plan = *response.add_pods() = to_message(*pod, verdict);
    if (!uncertain_before) continue;
    plan.set_certain(false);
    plan.set_explanation(plan.explanation() + " It depends on how an earlier pod turns out.");
  }
  return absl::OkStatus();
}

void add_kubelet_notes(const KubeletModel& kubelet, bool settings_matter,
                       v1::PlanResponse& response) {
  if (settings_matter) {
    for (const std::string& caveat : kubelet.setting_caveats) add_note(caveat, response);
  }
  for (const std::string& caveat : kubelet.state_caveats) add_note(caveat, response);
  response.set_approximate(!response.notes().empty());
  if (settings_matter && kubelet.settings.flags_unseen)
    add_note(
        "The kubelet's command line is not in view, so this assumes that no flag overrides its "
        "config files.",
        response);
}

absl::Status plan_pods(const NodeState& node, const v1::PlanRequest& request,
                       const KubeletModel& kubelet, const AskedPolicy& asked, qrm::Plugins* plugins,
                       v1::PlanResponse& response) {
  const NodeView& view = *node.view;
  qrm::Inventory inventory = inventory_of(view, kubelet.settings);
  if (asked.section) std::erase_if(inventory.devices, is_cpu_token);
  ASSIGN_OR_RETURN(
      const qrm::Engine engine,
      qrm::Engine::make(asked.section.value_or(kubelet.section), view.topology, inventory));
  std::optional<qrm::KubeletFirst> live;
  if (asked.section) {
    ASSIGN_OR_RETURN(live, qrm::KubeletFirst::make(kubelet.section, view.topology, inventory,
                                                   asked.cpu_resource));
  }
  // Elsewhere a policy is a what-if, and shows the devices that it would choose itself.
  const bool is_live = live && (is_enforcing(node) || !asked.cpu_resource.empty());

  add_kubelet_notes(kubelet, !asked.section || is_live, response);
  if (!asked.section || is_live) {
    response.set_kubelet_version(kubelet.section.options.at("kubelet_version"));
    response.set_kubelet_version_assumed(kubelet.version_is_assumed);
  }
  for (const std::string& objection : engine.policy().objections(engine.machine()))
    add_note(objection, response);
  qrm::Planner planner(engine, holdings(node, engine.machine()),
                       totals_of(view, kubelet.settings, inventory), plugins,
                       is_live ? &*live : nullptr);
  RETURN_IF_ERROR(admit_all(view, request, planner, live && !is_live ? &*live : nullptr, response));
  const auto has_planned_devices = [](const Allocation& allocation) {
    return allocation.allocated_by == AllocatedBy::kPlan && !allocation.devices.empty();
  };
  if (live && !is_live && std::ranges::any_of(planner.state().allocations, has_planned_devices))
    add_note(
        "The devices are those that the policy would choose. On a live node the kubelet chooses "
        "them, and CPUs and memory follow. Set cpu_resource to steer its choice.",
        response);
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
  if (section) {
    response.set_policy(title_of(*section));
  } else if (is_enforcing(node) && !request.kubelet_flags().contains("cpu-manager-policy")) {
    ASSIGN_OR_RETURN(const PolicyInForce in_force, policy_in_force(node, config));
    section = in_force.section;
    response.set_policy(title_of(*section) + ", which Berth enforces here");
    if (section->line == 0)
      add_note(
          "The policy's options and rules are not known here, so this uses its defaults. Give its "
          "file with --config.",
          response);
  } else {
    response.set_policy(describe_kubelet(kubelet));
  }
  RETURN_IF_ERROR(plan_pods(node, request, kubelet, asked, plugins, response));
  return response;
}

}  // namespace berth
