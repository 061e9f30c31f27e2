#include "agent/allocate/audit_trail.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace berth::allocate {
namespace {

std::set<std::string> exclusive_holders(const Ledger& ledger) {
  std::set<std::string> names;
  for (const auto& [key, entry] : ledger.entries()) {
    if (!entry.placed.allocation.cpus.empty()) names.insert(entry.container().str());
  }
  return names;
}

std::string why_pools_changed(const std::set<std::string>& before,
                              const std::set<std::string>& after) {
  std::vector<std::string> came;
  std::vector<std::string> went;
  std::ranges::set_difference(after, before, std::back_inserter(came));
  std::ranges::set_difference(before, after, std::back_inserter(went));
  std::vector<std::string> causes;
  if (!came.empty()) causes.push_back(name_some(came) + " took CPUs");
  if (!went.empty()) causes.push_back(name_some(went) + " gave up CPUs");
  return causes.empty() ? "the policy, the machine or the shared containers' requests have changed"
                        : fmt::format("{}", fmt::join(causes, ", and "));
}

bool is_being_moved(const CpusetOutcome& outcome, const Pin& target) {
  return outcome.state == CpusetOutcome::State::kUpdating && outcome.actual &&
         ((!target.cpus.empty() && outcome.actual->cpus != target.cpus) ||
          (!target.mems.empty() && outcome.actual->mems != target.mems));
}

Audit move_of(const CpusetOutcome& outcome, const Pin& target, std::string cause) {
  const Pin& actual = *outcome.actual;
  return {
      {.type = "moved",
       .container = outcome.desired->container,
       .old_value = describe_cpuset(actual.cpus, target.mems.empty() ? NodeSet() : actual.mems),
       .new_value = describe_cpuset(target.cpus.empty() ? actual.cpus : target.cpus, target.mems),
       .cause = std::move(cause)}};
}

}  // namespace

void AuditTrail::start(const Context& context) {
  const Ledger& ledger = *context.ledger;
  ledger_version_ = 0;
  holders_ = exclusive_holders(ledger);
  pools_ = ledger.pools();
  if (!ledger.entries().empty()) return;
  // With no earlier placements, every container has all the CPUs.
  for (auto& [name, cpus] : pools_) cpus = context.view().cpus_for_pods();
}

void AuditTrail::follow_ledger(Context& context) {
  if (!context.is_enforcing()) return;
  for (AuditEntry& move : context.ledger->take_moves()) context.emit(Audit{std::move(move)});
  if (std::exchange(ledger_version_, context.ledger->version()) != context.ledger->version())
    follow_pools(context);
}

void AuditTrail::follow_pools(Context& context) {
  const std::set<std::string> before = std::exchange(holders_, exclusive_holders(*context.ledger));
  for (const auto& [name, cpus] : context.ledger->pools()) {
    if (pools_[name] == cpus) continue;
    context.emit(Audit{{.type = "pool",
                        .pool = pool_title(name),
                        .old_value = pools_[name].empty() ? "nothing" : name_cpus(pools_[name]),
                        .new_value = name_cpus(cpus),
                        .cause = why_pools_changed(before, holders_)}});
  }
  pools_ = context.ledger->pools();
}

void AuditTrail::follow_gate(Context& context, const std::optional<Finding>& obstacle) {
  constexpr const char* kHeldUp = "enforce (held up)";
  if (context.settings.mode != Mode::kEnforce) {
    is_held_up_ = false;
  } else if (context.is_enforcing() && std::exchange(is_held_up_, false)) {
    context.emit(Audit{{.type = "mode",
                        .old_value = kHeldUp,
                        .new_value = "enforce",
                        .cause = "nothing stands in the way any more"}});
  } else if (!context.is_enforcing() && obstacle && !std::exchange(is_held_up_, true)) {
    context.emit(Audit{{.type = "mode",
                        .old_value = "enforce",
                        .new_value = kHeldUp,
                        .cause = "enforcement_refused says: " + obstacle->message}});
  }
}

void AuditTrail::take(Context& context, const Outcomes& outcomes) {
  if (outcomes.desired->action == Desired::Action::kUndo) {
    take_undo(context, outcomes);
    return;
  }
  undoing_.clear();
  std::set<std::string> repairing;
  for (const CpusetOutcome& outcome : outcomes.cpusets) {
    const DesiredCpuset& desired = *outcome.desired;
    const std::string& id = desired.container.id;
    if (outcome.state == CpusetOutcome::State::kInForce) {
      in_force_[id] = {.pin = desired.pin, .generation = desired.generation};
    } else if (desired.allocated_by == AllocatedBy::kKubelet) {
      const bool is_new = !repairing_.contains(id) && is_being_moved(outcome, desired.pin);
      if (is_new)
        context.emit(move_of(outcome, desired.pin, "it had drifted from what the kubelet gave it"));
      if (is_new || repairing_.contains(id)) repairing.insert(id);
    } else if (is_being_moved(outcome, desired.pin)) {
      // If the pin itself has changed, that has its own entry, or its pool's.
      const auto before = in_force_.extract(id);
      if (before && before.mapped().pin == desired.pin &&
          before.mapped().generation == desired.generation)
        context.emit(move_of(outcome, desired.pin, "something else had changed its cpuset"));
    }
  }
  repairing_ = std::move(repairing);

  if (in_force_.size() <= outcomes.desired->cpusets.size()) return;
  std::map<std::string, PinInForce> kept;
  for (const DesiredCpuset& desired : outcomes.desired->cpusets)
    kept.insert(in_force_.extract(desired.container.id));
  in_force_ = std::move(kept);
}

void AuditTrail::take_undo(Context& context, const Outcomes& outcomes) {
  constexpr const char* kCause = "berth release was run";
  std::map<std::string, std::vector<const CpusetOutcome*>> shared;  // By the CPUs that they have.
  for (const CpusetOutcome& outcome : outcomes.cpusets) {
    const DesiredCpuset& desired = *outcome.desired;
    if (!is_being_moved(outcome, desired.original) || !undoing_.insert(desired.container.id).second)
      continue;
    if (desired.is_exclusive)
      context.emit(move_of(outcome, desired.original, kCause));
    else
      shared[name_cpus(outcome.actual->cpus)].push_back(&outcome);
  }
  for (const auto& [cpus, members] : shared)
    context.emit(Audit{{.type = "pool",
                        .pool = pool_title(members.front()->desired->pool),
                        .old_value = cpus,
                        .new_value = name_cpus(members.front()->desired->original.cpus),
                        .cause = kCause}});
}

}  // namespace berth::allocate
