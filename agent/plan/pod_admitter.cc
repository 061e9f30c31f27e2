#include "agent/plan/pod_admitter.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/plan/claim_choice.h"
#include "agent/plan/exclusive_cpus_advice.h"
#include "agent/plan/kubelet_warnings.h"
#include "base/status.h"
#include "base/text.h"
#include "protos/pod_request.h"

namespace berth {
namespace {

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

bool asks_for_devices(const PodSpec& pod) {
  return std::ranges::any_of(pod.containers, [](const ContainerSpec& container) {
    return std::ranges::any_of(container.resources(), is_device_resource);
  });
}

}  // namespace

PodAdmitter::PodAdmitter(const Setting& setting)
    : setting_(setting),
      extended_(setting.node, setting.planner.offered(), setting.planner.allocatable(),
                setting.claims.knows_all_classes()),
      unknown_requests_(setting.node, setting.kubelet, setting.planner.state(),
                        setting.planner.allocatable()) {
  for (const PodView& pod : setting.node.view->pods) {
    if (pod.is_active()) running_.insert(name_of_pod(pod));
  }
}

void PodAdmitter::note_oddities(const PodSpec& pod) const {
  for (const auto& [name, text] : pod.annotations) {
    const std::size_t dot = name.find('.', kBerthPrefix.size());
    if (name.starts_with(kBerthPrefix) && dot != std::string::npos &&
        std::ranges::count(pod.containers, name.substr(dot + 1), &ContainerSpec::name) == 0)
      setting_.notes.add(
          fmt::format("The annotation {} names no container of its pod.", excerpt(name)));
  }
  if (running_.contains(name_of_pod(pod)))
    setting_.notes.add(
        fmt::format("{} is on the node already, and is planned as one more.", pod.ref.str()));
}

void PodAdmitter::drop_unknown_pod_resources(PodSpec& pod) const {
  constexpr int kFirstWithPodResources = 34;
  if (!pod.has_pod_resources) return;
  const KubeletModel& kubelet = setting_.kubelet;
  if (kubelet.settings.feature_gate("PodLevelResources")
          .value_or(kubelet.minor_version() >= kFirstWithPodResources)) {
    if (kubelet.settings.feature_gate("PodLevelResourceManagers") == true)
      setting_.notes.add_caveat(
          "A pod with pod-level resources is taken to get no exclusive CPUs or memory, although "
          "the "
          "kubelet has the gate PodLevelResourceManagers.");
    return;
  }
  pod.has_pod_resources = false;
  pod.pod_requests.clear();
  pod.pod_limits.clear();
  setting_.notes.add_caveat(
      "The kubelet's gate PodLevelResources is off, so pod-level resources are taken to be "
      "dropped. "
      "If the API server keeps them, the kubelet may refuse the pod.");
}

void PodAdmitter::note_kubelet_faults(const PodSpec& pod, const qrm::Decision& decision) const {
  if (!setting_.kubelet_decides) return;
  const qrm::Machine& machine = setting_.planner.offered();
  if (const std::string slow = slow_admission(setting_.kubelet, machine, pod); !slow.empty())
    setting_.notes.add_caveat(slow);
  const auto is_pinned = [](const Allocation& allocation) { return !allocation.cpus.empty(); };
  if (!machine.predicts_kubelet || std::ranges::none_of(decision.allocations, is_pinned)) return;
  if (const std::string unequal = unequal_cores(*machine.topology); !unequal.empty())
    setting_.notes.add(unequal);
}

// What a live node would make of the pod, if that is worse than the policy's own choice of devices.
std::string PodAdmitter::live_warning(const PodSpec& pod) const {
  if (setting_.live == nullptr || !asks_for_devices(pod)) return "";
  const qrm::Engine& engine = setting_.planner.engine();
  qrm::State state = setting_.planner.state();
  const qrm::Decision live = setting_.live->plan(engine, pod, state, nullptr);
  if (live.reason == qrm::kPluginError ||
      (live.admitted && !qrm::has_distant_device(engine.machine(), live)))
    return "";
  return " But on a live node the kubelet chooses the devices, and then it can go like this: " +
         live.explanation;
}

absl::StatusOr<v1::PodPlan> PodAdmitter::admit(const v1::PodRequest& request) {
  ASSIGN_OR_RETURN(PodSpec pod, to_spec(request));
  pod.ref.uid = fmt::format("plan-{}", pods_seen_++);
  note_oddities(pod);
  drop_unknown_pod_resources(pod);
  std::vector<std::string> not_judged(request.not_judged().begin(), request.not_judged().end());
  qrm::Planner& planner = setting_.planner;
  // Judged first, while the pod still has the extended resources that become claims.
  const qrm::MaybeRefusal unsuited = setting_.match.check(request, pod, not_judged);
  const auto is_counted = [&](const std::string& resource) {
    return extended_.is_counted(resource);
  };
  ClaimChoice claims(claims_of(request, setting_.claims, is_counted, pod), setting_.claims,
                     planner);
  qrm::MaybeRefusal mismatch = extended_.check(pod, not_judged);
  if (!mismatch) mismatch = unsuited;
  if (!mismatch) mismatch = claims.choose(pod, not_judged, setting_.notes);

  const bool is_repeat = planner.has_refused(pod, mismatch);
  const std::string warning = is_repeat ? "" : live_warning(pod);
  qrm::Verdict verdict = planner.admit(pod, mismatch);
  qrm::Decision& decision = verdict.decision;
  if (!is_repeat) note_kubelet_faults(pod, decision);
  if (verdict.kubelet_admits) {
    setting_.match.take_ports(pod);
    claims.take_devices(pod);
  }
  if (decision.admitted) {
    if (!qrm::has_distant_device(planner.engine().machine(), decision))
      decision.explanation += warning;
    decision.explanation += why_no_exclusive_cpus(pod, decision, planner.engine().section());
    unknown_requests_.add_not_judged(pod, planner.allocatable(), not_judged);
  }
  if (!is_certain_) decision.explanation += " It depends on how an earlier pod turns out.";
  decision.certain = is_certain_ = is_certain_ && decision.certain && claims.is_certain();

  v1::PodPlan plan = to_message(pod, verdict);
  // What is not judged of a claim can also turn a refusal.
  if (!decision.admitted && decision.reason != kClaimsUnsatisfied) return plan;
  if (decision.admitted) claims.describe(plan);
  for (const std::string& what : not_judged) {
    plan.add_not_judged(printable(what));
    setting_.notes.add_not_judged(what, pod.ref.str());
  }
  return plan;
}

}  // namespace berth
