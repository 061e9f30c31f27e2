#include "agent/plan/plan_running.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/allocate/inventory.h"
#include "agent/plan/asked_policy.h"
#include "agent/plan/kubelet_model.h"
#include "agent/plan/running_pods.h"
#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/preview.h"
#include "base/status.h"
#include "base/text.h"
#include "protos/finding_message.h"

namespace berth {
namespace {

struct Replay {
  std::vector<Placement> placements;
  qrm::Pools pools;
  std::vector<Finding> failures;
};

Replay place_anew(const qrm::Engine& engine, const std::vector<RunningContainer>& containers,
                  const ReportSettings& report, qrm::Plugins* plugins) {
  const Check& failed = *std::ranges::find(all_checks(), "placement_failed", &Check::kind);
  Replay replay;
  qrm::State state;
  for (const RunningContainer& container : containers) {
    const qrm::Decision decision = engine.plan(container.pod, state, plugins);
    if (decision.admitted) {
      replay.placements.push_back({.allocation = decision.allocations.front()});
      continue;
    }
    const Allocation shared = engine.fall_back(container.pod, container.pod.containers.front());
    state.adopt(engine.machine(), shared);
    replay.placements.push_back({.allocation = shared, .failure = decision.explanation});
    add_finding_of(failed,
                   {.subject = container.ref,
                    .message = (decision.must_place ? "It would not start, as its rule says. "
                                                    : "It would run on the shared pool. ") +
                               decision.explanation,
                    .remedy = "Change its rule or its request, or move pods off the node."},
                   report, replay.failures);
  }
  replay.pools = engine.pools(state);
  return replay;
}

v1::ContainerPreview::Place place_of(const ContainerView& container, const std::string& pool) {
  v1::ContainerPreview::Place place;
  place.set_cpus(container.cpus.str());
  if (container.cpus.empty()) place.set_pool(pool_title(pool));
  const NodeSet nodes = nodes_of(container.memory);
  place.mutable_memory_nodes()->Add(nodes.begin(), nodes.end());
  if (container.alignment) place.set_alignment(std::string(name_of(*container.alignment)));
  return place;
}

std::string_view span_of(Alignment alignment) {
  switch (alignment) {
    case Alignment::kNuma: return "one NUMA node";
    case Alignment::kSocket: return "one socket";
    case Alignment::kNone: break;
  }
  return "several sockets";
}

using KindsByContainer = std::map<std::string, std::set<std::string>>;

KindsByContainer kinds_of(const std::vector<Finding>& findings) {
  KindsByContainer kinds;
  for (const Finding& finding : findings) kinds[finding.subject.str()].insert(finding.kind);
  return kinds;
}

// `found_now` and `found_then` are the kinds of its findings.
void mark_change(const ContainerView& now, const ContainerView& then,
                 const std::set<std::string>& found_now, const std::set<std::string>& found_then,
                 v1::ContainerPreview& preview) {
  std::vector<std::string> better;
  std::vector<std::string> worse;
  if (now.cpus.empty() != then.cpus.empty()) {
    if (now.cpus.empty())
      better.emplace_back("gets CPUs of its own");
    else
      worse.emplace_back("loses its own CPUs");
  } else if (now.memory.empty() != then.memory.empty()) {
    if (now.memory.empty())
      better.emplace_back("gets its memory pinned");
    else
      worse.emplace_back("loses its memory pin");
  }
  if (now.alignment && then.alignment && now.alignment != then.alignment) {
    const bool narrows = then.alignment == Alignment::kNuma || now.alignment == Alignment::kNone;
    (narrows ? better : worse)
        .push_back(
            fmt::format("spans {}, not {}", span_of(*then.alignment), span_of(*now.alignment)));
  }
  for (const std::string& kind : found_then) {
    if (!found_now.contains(kind)) worse.push_back("gets " + kind);
  }
  for (const std::string& kind : found_now) {
    if (!found_then.contains(kind) && !then.cpus.empty()) better.push_back("is rid of " + kind);
  }
  preview.set_change(better.empty() ? "same" : "better");
  if (!worse.empty()) preview.set_change("worse");
  preview.mutable_reasons()->Add(worse.begin(), worse.end());
  preview.mutable_reasons()->Add(better.begin(), better.end());
}

// The pool that Berth has put the container in; the kubelet has only one.
std::string pool_now(const NodeView& view, const ContainerView& container) {
  return view.enforcement.mode == Mode::kEnforce && container.placement
             ? container.placement->allocation.pool
             : "";
}

CpuSet shared_cpus_now(const NodeView& view, const ContainerView& container) {
  if (container.cgroup.cpus) return *container.cgroup.cpus;
  const auto pool = view.enforcement.pools.find(pool_now(view, container));
  if (view.enforcement.mode == Mode::kEnforce && pool != view.enforcement.pools.end())
    return pool->second;
  if (view.kubelet.shared_cpus) return *view.kubelet.shared_cpus;
  CpuSet cpus = view.cpus_for_pods();
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) cpus -= pod.exclusive_cpus();
  }
  return cpus;
}

// The two views have the same pods and containers, in the same order.
void compare(const NodeView& view, const std::vector<Finding>& findings_now, const NodeView& result,
             const qrm::Pools& pools, v1::PlanRunningResponse& response) {
  KindsByContainer found_now = kinds_of(findings_now);
  KindsByContainer found_then = kinds_of(result.findings);
  std::map<std::string, int> members;
  std::map<std::string, CpuSet> widest_now;
  for (std::size_t p = 0; p < view.pods.size(); ++p) {
    const PodView& pod = view.pods[p];
    for (std::size_t c = 0; c < pod.containers.size() && pod.is_active(); ++c) {
      const ContainerView& now = pod.containers[c];
      const ContainerView& then = result.pods[p].containers[c];
      if (!then.placement) continue;
      v1::ContainerPreview& preview = *response.add_containers();
      preview.set_namespace_(pod.ref.namespace_name);
      preview.set_pod(pod.ref.name);
      preview.set_container(now.name);
      *preview.mutable_now() = place_of(now, pool_now(view, now));
      *preview.mutable_would_be() = place_of(then, then.placement->allocation.pool);
      preview.set_explanation(printable(explanation_of(*then.placement)));
      const std::string name = ref_of(pod, &now).str();
      mark_change(now, then, found_now[name], found_then[name], preview);
      if (!then.cpus.empty()) continue;
      ++members[then.placement->allocation.pool];
      CpuSet& widest = widest_now[then.placement->allocation.pool];
      if (const CpuSet cpus = now.cpus.empty() ? shared_cpus_now(view, now) : CpuSet();
          cpus.size() > widest.size())
        widest = cpus;
    }
  }
  for (const auto& [name, cpus] : pools) {
    if (members[name] == 0) continue;
    v1::PoolPreview& pool = *response.add_pools();
    pool.set_name(pool_title(name));
    pool.set_containers(members[name]);
    pool.set_cpus_now(widest_now[name].str());
    pool.set_cpus(cpus.str());
    pool.set_shrinks(cpus.size() < widest_now[name].size());
  }
}

void add_notes(const NodeState& node, const KubeletModel& kubelet, const std::string& cpu_resource,
               const std::vector<RunningContainer>& containers, v1::PlanRunningResponse& response) {
  std::vector<std::string> guessed;
  bool has_unsteered_devices = false;
  for (const RunningContainer& container : containers) {
    if (!container.is_described) guessed.push_back(container.ref.str());
    const ContainerSpec& spec = container.pod.containers.front();
    has_unsteered_devices |= !spec.given_devices.empty() && spec.steered_to.empty();
  }
  if (!guessed.empty())
    response.add_notes(fmt::format(
        "The runtime has not described {}. Their annotations are left out, and their requests are "
        "taken from the API server or from what they hold.",
        name_some(guessed)));
  if (node.view->kubelet.settling || !node.ready)
    response.add_notes("The kubelet is restarting or not answering, so pods may be missing.");
  response.set_approximate(!response.notes().empty());
  std::vector<std::string> sandboxed;
  for (const PodView& pod : node.view->pods) {
    if (pod.is_active() && is_sandboxed(node, pod)) sandboxed.push_back(pod.ref.str());
  }
  if (!sandboxed.empty())
    response.add_notes("Berth would leave sandboxed pods alone, and they may use any CPU: " +
                       name_some(sandboxed) + '.');
  if (has_unsteered_devices && kubelet.settings.cpu_policy == "static")
    response.add_notes(fmt::format(
        "Each container keeps the devices that it has now. With its CPU policy off, the kubelet "
        "would choose them without regard to free CPUs, unless {}.",
        cpu_resource.empty() ? "cpu_resource is set and pods request it"
                             : "pods request " + cpu_resource));
}

}  // namespace

absl::StatusOr<v1::PlanRunningResponse> plan_running(const NodeState& node,
                                                     const v1::PlanRequest& policy,
                                                     const Config& config, qrm::Plugins* plugins) {
  const NodeView& view = *node.view;
  ASSIGN_OR_RETURN(AskedPolicy asked, asked_policy(node, policy, config));
  if (!asked.section && config.policies.empty())
    return absl::InvalidArgumentError("there is no policy to run; give --config or --policy");
  if (!asked.section) {
    ASSIGN_OR_RETURN(asked.section, fitting_section(node, policy, config));
  }
  ASSIGN_OR_RETURN(
      const KubeletModel kubelet,
      model_kubelet(node, {policy.kubelet_flags().begin(), policy.kubelet_flags().end()},
                    config.kubelet_version));
  qrm::Inventory inventory = inventory_of(view, kubelet.settings);
  inventory.kubepods_cpus = view.kubelet.kubepods_cpus;
  std::erase_if(inventory.devices, is_cpu_token);
  ASSIGN_OR_RETURN(const qrm::Engine engine,
                   qrm::Engine::make(*asked.section, view.topology, std::move(inventory)));

  const std::vector<RunningContainer> containers = running_containers(node);
  const ReportSettings report = config.report_settings();
  const Replay replay = place_anew(engine, containers, report, plugins);
  NodeView result = would_be(view, replay.placements, node.readings, report);
  result.findings.insert(result.findings.end(), replay.failures.begin(), replay.failures.end());
  std::ranges::sort(result.findings);

  v1::PlanRunningResponse response;
  response.set_policy(title_of(*asked.section));
  add_notes(node, kubelet, asked.cpu_resource, containers, response);
  compare(view, judge_placements(view, node.readings, report), result, replay.pools, response);
  for (const Finding& finding : result.findings) *response.add_findings() = to_message(finding);
  return response;
}

}  // namespace berth
