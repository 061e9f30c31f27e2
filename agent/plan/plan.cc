#include "agent/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/plan/in_force.h"
#include "agent/plan/kubelet_model.h"
#include "base/status.h"
#include "base/text.h"
#include "config/config_file.h"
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

absl::StatusOr<qrm::Section> section_of_file(const NodeState& node, const v1::PlanRequest& request,
                                             Config config) {
  if (request.policy_file().size() > kMostConfigBytes)
    return absl::InvalidArgumentError("the policy file is larger than 1Mi");
  config.policies.clear();
  RETURN_IF_ERROR(read_config_text("policy_file", request.policy_file(), config));
  if (!request.node_name().empty()) config.node_name = request.node_name();
  const Labels no_labels;
  const Labels* labels_from_api = node.node_labels.get();
  if (!request.node_labels().empty()) {
    config.node_labels = {request.node_labels().begin(), request.node_labels().end()};
    labels_from_api = &no_labels;
  }
  const Topology& topology = *node.view->topology;
  if (const qrm::Section* section = config.section_for(topology, labels_from_api)) return *section;
  return absl::InvalidArgumentError(
      fmt::format("no section of the policy file fits node '{}'; see --node-name and --node-labels",
                  excerpt(config.name_of_node(topology))));
}

// The policy section that the request asks for. Nothing if the plan is to predict the kubelet.
absl::StatusOr<std::optional<qrm::Section>> asked_section(const NodeState& node,
                                                          const v1::PlanRequest& request,
                                                          const Config& config) {
  if (request.policy_file().empty() && request.policy().empty()) return std::nullopt;
  if (!request.policy_file().empty() && !request.policy().empty())
    return absl::InvalidArgumentError("give a policy or a policy file, not both");
  qrm::Section section{.policy = request.policy()};
  if (request.policy().empty()) {
    ASSIGN_OR_RETURN(section, section_of_file(node, request, config));
  } else if (qrm::find_policy(request.policy()) == nullptr) {
    return absl::InvalidArgumentError(
        fmt::format("there is no policy '{}'", excerpt(request.policy())));
  }
  return section;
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

absl::Status admit_all(const NodeView& view, const v1::PlanRequest& request, qrm::Planner& planner,
                       v1::PlanResponse& response) {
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
    v1::PodPlan& plan = *response.add_pods() = to_message(*pod, planner.admit(*pod));
    if (!uncertain_before) continue;
    plan.set_certain(false);
    plan.set_explanation(plan.explanation() + " It depends on how an earlier pod turns out.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::PlanResponse> make_plan(const NodeState& node, const v1::PlanRequest& request,
                                           const Config& config, qrm::Plugins* plugins) {
  if (request.pods_size() > static_cast<int>(kMostPlannedPods))
    return absl::InvalidArgumentError(fmt::format("more than {} pods", kMostPlannedPods));
  const NodeView& view = *node.view;
  const std::string version =
      request.kubelet_version().empty() ? config.kubelet_version : request.kubelet_version();
  ASSIGN_OR_RETURN(
      KubeletModel kubelet,
      model_kubelet(node, {request.kubelet_flags().begin(), request.kubelet_flags().end()},
                    version));
  ASSIGN_OR_RETURN(std::optional<qrm::Section> section, asked_section(node, request, config));
  if (section && section->policy == "static" && !request.kubelet_version().empty())
    section->options["kubelet_version"] = version;
  const qrm::Inventory inventory = inventory_of(view, kubelet.settings);
  ASSIGN_OR_RETURN(const qrm::Engine engine,
                   qrm::Engine::make(section.value_or(kubelet.section), view.topology, inventory));

  v1::PlanResponse response;
  response.set_policy(
      section
          ? section->policy +
                (section->line > 0 ? fmt::format(" (the section at line {})", section->line) : "")
          : describe_kubelet(kubelet));
  if (section) kubelet.setting_caveats.clear();
  for (const std::string& caveat : kubelet.setting_caveats) add_note(caveat, response);
  for (const std::string& caveat : kubelet.state_caveats) add_note(caveat, response);
  response.set_approximate(!response.notes().empty());
  if (!section) {
    response.set_kubelet_version(kubelet.section.options.at("kubelet_version"));
    response.set_kubelet_version_assumed(kubelet.version_is_assumed);
    if (kubelet.settings.flags_unseen)
      add_note(
          "The kubelet's command line is not in view, so this assumes that no flag overrides "
          "its config files.",
          response);
  }
  for (const std::string& objection : engine.policy().objections(engine.machine()))
    add_note(objection, response);

  if (!section && is_enforcing(node))
    add_note("Berth enforces policy " + node.readings.placement->policy +
                 " here. To see what it would do, give its file with --config.",
             response);
  qrm::Planner planner(engine, holdings(node, engine.machine()),
                       totals_of(view, kubelet.settings, inventory), plugins);
  RETURN_IF_ERROR(admit_all(view, request, planner, response));
  if (section && std::ranges::any_of(planner.state().allocations, [](const Allocation& allocation) {
        return allocation.allocated_by == AllocatedBy::kPlan && !allocation.devices.empty();
      }))
    add_note(
        "The devices are those that the policy would choose. On a live node the kubelet chooses "
        "them, and CPUs and memory follow.",
        response);
  for (const auto& [name, cpus] : engine.pools(planner.state()))
    (*response.mutable_pools())[pool_title(name)] = cpus.str();
  return response;
}

}  // namespace berth
