#include "fleet/refusal_cause.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/plan/claim_choice.h"
#include "agent/plan/node_match.h"
#include "base/status.h"
#include "protos/pod_request.h"

namespace berth::fleet {
namespace {

constexpr std::string_view kOutOf = "OutOf";

bool names_gpus(const std::string& resource) {
  return gpu_vendor_of(resource) || resource.ends_with("/gpu");
}

std::optional<Cause> unsuited_node(const v1::PodRequest& request, const PodSpec& pod,
                                   const std::string& name, const NodeState& node) {
  const NodeMatch match(node, name, name, {});
  std::vector<std::string> ignored;
  const qrm::MaybeRefusal refusal = match.check(request, pod, ignored);
  if (!refusal) return std::nullopt;
  if (refusal->reason == kSelectorError)
    return Cause{"do", "not match its node selector or affinity"};
  if (refusal->reason == kPortsError) return Cause{"have", "a pod that binds its host port"};
  if (refusal->reason != kTaintError) return Cause{"are", "not what its nodeName or os asks for"};
  const Taint& taint = *match.refusing_taint(request, pod, ignored);
  return taint.key == kCordonTaint ? Cause{"are", "cordoned"}
                                   : Cause{"have", "the taint " + taint.str()};
}

bool has_plugin_for(const std::string& resource, const NodeView& view) {
  return std::ranges::count(view.allocatable_devices, resource, &DeviceRef::resource) > 0;
}

// For a resource that no device plugin offers. The kubelet may have refused the pod for another
// reason first, but the lack of the resource is what a user wants to know.
std::optional<Cause> missing_resource(const std::string& resource, const v1::PodPlan& plan,
                                      const NodeState& node) {
  const ApiNode* object = node.api_node();
  const bool may_be_supplied =
      !node.view->dra_devices.empty() ||
      (object != nullptr && !object->allocatable.empty() ? object->allocatable.contains(resource)
                                                         : !names_gpus(resource));
  if (may_be_supplied && plan.reason() != std::string(kOutOf) + resource) return std::nullopt;
  if (names_gpus(resource) &&
      std::ranges::count(node.view->topology->devices, DeviceKind::kGpu, &Device::kind) == 0)
    return Cause{"have", "no GPU"};
  return Cause{"have", (may_be_supplied ? "too little or no " : "no ") + resource};
}

std::optional<Cause> missing_devices(const std::string& resource, Quantity wanted,
                                     const NodeView& view) {
  const DeviceKeys held = held_devices(view);
  const auto free = static_cast<std::uint64_t>(
      std::ranges::count_if(view.allocatable_devices, [&](const DeviceRef& device) {
        return device.resource == resource && !held.contains(device.key());
      }));
  if (free == 0) return Cause{"have", "no free " + (names_gpus(resource) ? "GPU" : resource)};
  if (Quantity(free) >= wanted) return std::nullopt;
  return Cause{"have", fmt::format("fewer than {} free {}", wanted.str(),
                                   names_gpus(resource) ? "GPUs" : resource)};
}

// `devices` says which the pod asks for, all of which are free: "a free GPU".
NodeCause lack_of_room(const v1::PodPlan& plan, const std::string& devices) {
  const bool is_unaligned = plan.reason() == qrm::kAffinityError;
  const std::string beside = devices.starts_with("a ") ? " beside it" : " beside them";
  for (const v1::Fit& fit : plan.largest_fits()) {
    if (fit.requests().size() != 1 || is_device_resource(fit.requests().begin()->first)) continue;
    const auto& [resource, amount] = *fit.requests().begin();
    Cause cause{.verb = "have",
                .words = "room for at most",
                .limited_resource = resource,
                .is_sure = false};
    if (is_unaligned) cause.words_after = devices.empty() ? " that can be aligned" : beside;
    if (is_unaligned && !devices.empty()) cause.words = devices + " but at most";
    return {cause, Quantity::parse(amount).value_or(Quantity())};
  }
  Cause cause{.verb = "would", .words = "refuse it with " + plan.reason(), .is_sure = false};
  if (plan.reason() == kClaimsUnsatisfied)
    cause = {.verb = "have", .words = "too few free devices for its claims", .is_sure = false};
  if (plan.reason().starts_with(kOutOf))
    cause = {.verb = "have",
             .words = "run out of " + plan.reason().substr(kOutOf.size()),
             .is_sure = false};
  if (is_unaligned)
    cause = {.verb = "have",
             .words = devices.empty() ? "no room that can be aligned"
                                      : devices + " but no room" + beside,
             .is_sure = false};
  return {cause};
}

}  // namespace

std::string Cause::phrase(std::size_t nodes, Quantity limit) const {
  static const std::map<std::string_view, std::string_view> kSingular = {
      {"have", "has"}, {"are", "is"}, {"do", "does"}, {"would", "would"}};
  std::string text = fmt::format("{} {}", nodes == 1 ? kSingular.at(verb) : verb, words);
  if (limited_resource == kCpuResource)
    text += fmt::format(" {} {}", limit.str(), limit == Quantity(1) ? "CPU" : "CPUs");
  else if (!limited_resource.empty())
    text += fmt::format(" {} of {}", format_bytes(limit.rounded_up()), limited_resource);
  return printable(text + words_after);
}

absl::StatusOr<NodeCause> cause_of_refusal(const v1::PodRequest& request, const v1::PodPlan& plan,
                                           const std::string& name, const NodeState& node) {
  ASSIGN_OR_RETURN(const PodSpec pod, to_spec(request));
  if (const std::optional<Cause> cause = unsuited_node(request, pod, name, node))
    return NodeCause{*cause};
  std::string devices;
  for (const auto& [resource, amount] : pod.container_requests()) {
    if (!is_device_resource(resource) || amount.is_zero()) continue;
    const bool has_plugin = has_plugin_for(resource, *node.view);
    const std::optional<Cause> cause = has_plugin ? missing_devices(resource, amount, *node.view)
                                                  : missing_resource(resource, plan, node);
    if (cause) return NodeCause{*cause};
    if (!has_plugin) continue;
    const bool is_only_gpus = devices.empty() && names_gpus(resource);
    devices = "the devices free";
    if (is_only_gpus) devices = amount == Quantity(1) ? "a free GPU" : "enough free GPUs";
  }
  return lack_of_room(plan, devices);
}

}  // namespace berth::fleet
