#include "agent/allocate/placement_gate.h"

#include "base/status.h"
#include "model/dra_drivers.h"

namespace berth::allocate {
namespace {

Finding refusal(std::string message, std::string remedy) {
  return {
      .kind = "enforcement_refused", .message = std::move(message), .remedy = std::move(remedy)};
}

Finding nothing_is_placed(const std::string& cause, std::string remedy) {
  return refusal("Nothing is placed: " + cause + '.', std::move(remedy));
}

std::optional<Finding> find_obstacle(const Context& context) {
  const std::string cpu_policy = context.kubelet_cpu_policy();
  if (cpu_policy.empty())
    return refusal(
        "Neither the kubelet's cpu_manager_state nor its config could be read, so it may be "
        "pinning CPUs itself.",
        "Let Berth read the kubelet's directory, above pod-resources, or set kubelet_socket.");
  if (cpu_policy != "none" && !context.is_shadow())
    return refusal(
        "The kubelet's CPU policy is " + cpu_policy + ", and two CPU managers would fight.",
        "Drain the node; set cpuManagerPolicy: none and memoryManagerPolicy: None; delete "
        "cpu_manager_state and memory_manager_state; and restart the kubelet. To preview that, set "
        "mode: dry-run.");
  if (context.has_dra_driver(kCpuDriver))
    return nothing_is_placed(
        "the DRA driver dra.cpu sets cpusets on this node, and two CPU managers would fight",
        "Set mode: observe, or take that driver off the node. If it has gone, delete its socket "
        "from "
        "the kubelet's plugins_registry.");
  if (context.has_unsupported_runtime())
    return nothing_is_placed("the runtime is cri-dockerd, which Berth does not support",
                             "Set mode: observe, or move the node to containerd or CRI-O.");
  if (context.settings.mode == Mode::kEnforce && context.is_released())
    return nothing_is_placed("berth release --all has been run",
                             "Set mode: observe, or run berth resume to enforce again.");
  return std::nullopt;
}

}  // namespace

bool PlacementGate::must_close(const Context& context) {
  const Mode mode = context.settings.mode;
  const bool is_asked_to = mode != Mode::kObserve && context.kubelet;
  finding_ = is_asked_to ? find_obstacle(context) : std::nullopt;
  allowed_ = is_asked_to && !finding_;
  if (!context.ledger) return false;
  return !allowed_ || context.is_enforcing() != (mode == Mode::kEnforce) ||
         context.ledger->options().is_shadow != context.is_shadow() ||
         (context.is_enforcing() && !lock_.ok());
}

bool PlacementGate::open_if_allowed(Context& context) {
  // A saved ledger is good only in the step that it arrives in.
  const auto saved = std::exchange(saved_ledger_, std::nullopt);
  wants_saved_ledger_ = false;
  if (!allowed_) return false;
  if (const absl::Status policy = context.refresh_engine(); !policy.ok()) {
    finding_ =
        context.ledger
            ? refusal("The last good policy is still used: " + message_of(policy) + '.',
                      "Mend the config's policies.")
            : nothing_is_placed(message_of(policy),
                                "Mend the config's policies; berth plan --config tries them.");
    return false;
  }
  // The kernel source tells which CPUs pods may use.
  if (context.ledger || !context.node.has_tried(Source::kKernel)) return false;
  if (context.settings.mode == Mode::kDryRun) {
    context.ledger.emplace(context.ledger_options(), PlacementReading());
    return true;
  }
  if (!lock_.ok()) finding_ = nothing_is_placed(message_of(lock_), "Run one agent on a node.");
  wants_saved_ledger_ = !lock_.ok() || !saved;
  if (wants_saved_ledger_) return false;
  context.ledger.emplace(context.ledger_options(), *saved);
  for (const Placement& placed : saved->placements) {
    for (const std::string& resource : placed.allocation.plugins)
      context.known_to_policies.insert({resource, placed.allocation.owner.pod.uid});
  }
  return true;
}

void PlacementGate::take(const StateDirSynced& state_dir, bool was_for_opening) {
  lock_ = state_dir.lock;
  if (was_for_opening && state_dir.ledger && state_dir.ledger->ok())
    saved_ledger_ = **state_dir.ledger;
}

}  // namespace berth::allocate
