#include "qrm/engine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/status.h"
#include "base/text.h"
#include "qrm/phrases.h"

namespace berth::qrm {
namespace {

absl::Status apply_section(const Section& section, const Topology& topology, Inventory& inventory) {
  const Options options(find_policy(section.policy)->options, section.options);
  const CpuSet reserved = options.cpus("reserved_cpus");
  if (!reserved.empty() && !reserved.intersects(topology.online))
    return absl::InvalidArgumentError(fmt::format("reserved_cpus is {}, and the machine has {}",
                                                  reserved.str(), name_cpus(topology.online)));
  inventory.reserved_cpus |= reserved;
  for (auto& [node, amounts] : inventory.memory) {
    std::uint64_t& bytes = amounts[std::string(kMemoryResource)];
    bytes -= std::min(bytes, options.quantity("reserved_memory").rounded_up());
  }
  for (const Device& device : topology.devices) {
    const auto speed = std::ranges::find_if(section.nic_speeds, [&](const NicSpeed& entry) {
      return entry.device.matches(device.pci_address) || entry.device.matches(device.product) ||
             std::ranges::any_of(
                 device.names, [&](const std::string& name) { return entry.device.matches(name); });
    });
    if (device.kind == DeviceKind::kNic && speed != section.nic_speeds.end())
      inventory.port_megabits[device.pci_address] = speed->megabits;
  }
  return absl::OkStatus();
}

Allocation empty_allocation(const PodSpec& pod, const ContainerSpec& container) {
  Allocation allocation{.owner = {.pod = pod.ref, .name = container.name, .id = container.id},
                        .role = container.role};
  for (const std::string& resource : container.resources()) {
    if (resource == kCpuResource || is_memory_resource(resource))
      allocation.requests[resource] = container.request(resource);
  }
  return allocation;
}

// A plugin can only be told to forget a whole pod, so it is not told while any container of the pod
// still has an allocation from it.
void tell_plugins(const std::set<std::string>& resources, const std::string& uid,
                  const State& state, Plugins* plugins) {
  for (const std::string& resource : resources) {
    const auto still_uses = [&](const Allocation& allocation) {
      return allocation.owner.pod.uid == uid &&
             std::ranges::count(allocation.plugins, resource) > 0;
    };
    if (plugins != nullptr && std::ranges::none_of(state.allocations, still_uses))
      plugins->remove_pod(resource, uid);
  }
}

}  // namespace

absl::StatusOr<Engine> Engine::make(Section section, std::shared_ptr<const Topology> topology,
                                    Inventory inventory) {
  ASSIGN_OR_RETURN(std::unique_ptr<Policy> policy, section.make_policy());
  RETURN_IF_ERROR(apply_section(section, *topology, inventory));
  if (inventory.kubepods_cpus)
    topology = std::make_shared<const Topology>(topology->restricted_to(*inventory.kubepods_cpus));
  // Something must be left for the node's own daemons and for the shared pool.
  if (!inventory.reserved_cpus.intersects(topology->online))
    inventory.reserved_cpus = topology->whole_cores({std::max(0, topology->online.first())});
  ASSIGN_OR_RETURN(Machine machine, Machine::make(std::move(topology), inventory));
  return Engine(std::move(section), std::move(machine), std::move(policy));
}

MaybeRefusal Engine::run_policy(const ContainerSpec& container, const Treatment& treatment,
                                Admission& admission, Allocation& allocation) const {
  admission.budget = Budget();
  return treatment.external.empty() ? policy_->place(container, treatment, admission, allocation)
                                    : place_externally(container, treatment, admission, allocation);
}

// The policy first sees only the CPUs that the container's tokens stand for. Otherwise tokens would
// be held on one NUMA node and CPUs on another, and the kubelet could give out neither.
MaybeRefusal Engine::place_on_tokens(const ContainerSpec& container, const Treatment& treatment,
                                     Admission& admission, Allocation& allocation) const {
  State& state = admission.state;
  const CpuCounts& tokens = container.steered_to;
  const CpuSet allowed = tokens.size() == 1
                             ? machine_.cpus_of(machine_.mask_of({tokens.begin()->first}))
                             : state.set_aside(machine_, with_idle_siblings(tokens));
  const auto before = std::tuple(state.memory, admission.notes, allocation);
  const CpuSet withheld = std::exchange(state.withheld, state.withheld | (machine_.cpus - allowed));
  MaybeRefusal refusal = run_policy(container, treatment, admission, allocation);
  state.withheld = withheld;
  // An external policy cannot be asked twice.
  if (!refusal || !treatment.external.empty()) return refusal;

  std::tie(state.memory, admission.notes, allocation) = before;
  admission.notes.push_back(fmt::format(
      "{} does not fit where the kubelet chose its CPU tokens; it needs one for each CPU.",
      container.name));
  return run_policy(container, treatment, admission, allocation);
}

MaybeRefusal Engine::place(const ContainerSpec& container, const RuleResult& rule_result,
                           Admission& admission, Allocation& allocation) const {
  if (!rule_result.ignored.empty())
    admission.notes.push_back(
        fmt::format("No rule lets it ask through {}.", name_some(rule_result.ignored)));
  if (!rule_result.status.ok())
    return Refusal(kInvalidRequest, "has a malformed " + message_of(rule_result.status));
  MaybeRefusal refusal =
      container.steered_to.empty()
          ? run_policy(container, rule_result.treatment, admission, allocation)
          : place_on_tokens(container, rule_result.treatment, admission, allocation);
  admission.proven = admission.proven && !admission.budget.exhausted();
  if (refusal) return refusal;
  if (allocation.cpus.empty() && allocation.pool.empty()) allocation.pool = policy_->default_pool();
  std::string text = allocation_phrase(machine_, allocation);
  if (rule_result.rule != nullptr)
    allocation.explanation =
        fmt::format("by {}{}{}", rule_result.rule->title(),
                    allocation.explanation.empty() ? "" : "; ", allocation.explanation);
  if (!allocation.explanation.empty()) text += " (" + allocation.explanation + ')';
  allocation.explanation = std::move(text);
  return std::nullopt;
}

Decision Engine::decide(const PodSpec& pod, State& state, Plugins* plugins, bool planning) const {
  const std::size_t earlier = state.allocations.size();
  const std::map<int, BookedNode> memory_before = state.memory;
  Admission admission{
      .machine = machine_, .state = state, .pod = pod, .plugins = plugins, .planning = planning};
  Decision decision{.admitted = true};
  std::vector<std::string> sentences;
  std::set<std::string> told;
  for (const ContainerSpec& container : pod.containers) {
    const RuleResult rule_result = apply_rules(section_.rules, pod, container);
    Allocation allocation = empty_allocation(pod, container);
    if (planning) allocation.allocated_by = AllocatedBy::kPlan;
    const MaybeRefusal refusal = place(container, rule_result, admission, allocation);
    told.insert(allocation.plugins.begin(), allocation.plugins.end());
    if (refusal) {
      decision = {.reason = refusal->reason,
                  .refused_container = admission.whole_pod_refused ? "" : container.name,
                  .must_place = rule_result.treatment.must_place};
      sentences = {fmt::format(
          "{} {}.", admission.whole_pod_refused ? "The pod" : "Container " + container.name,
          refusal->explanation)};
      state.allocations.resize(earlier);
      state.memory = memory_before;
      tell_plugins(told, pod.ref.uid, state, plugins);
      break;
    }
    sentences.push_back(
        fmt::format("Container {} gets {}.", container.name, allocation.explanation));
    decision.allocations.push_back(allocation);
    if (container.role != Role::kInit || policy_->init_containers_keep_cpus()) {
      state.allocations.push_back(std::move(allocation));
    } else {
      for (const MemoryBlock& block : allocation.memory) state.unbook(block);
      if (!allocation.devices.empty())
        state.allocations.push_back({.owner = allocation.owner,
                                     .allocated_by = allocation.allocated_by,
                                     .role = Role::kInit,
                                     .pool = policy_->default_pool(),
                                     .devices = allocation.devices});
    }
  }
  // Once the pod has started, what its init containers had of memory is free again.
  for (Allocation& allocation : std::span(state.allocations).subspan(earlier)) {
    if (allocation.role != Role::kInit) continue;
    for (const MemoryBlock& block : std::exchange(allocation.memory, {})) state.unbook(block);
  }

  if (!admission.proven)
    admission.notes.push_back(fmt::format(
        "The search stopped at its limit of {} steps, so this answer is not proven best.",
        Budget::kSteps));
  for (std::string& note : admission.notes) {
    if (std::ranges::count(sentences, note) > 0) continue;
    sentences.push_back(note);
    decision.notes.push_back(std::move(note));
  }
  decision.explanation = fmt::format("{}", fmt::join(sentences, " "));
  decision.proven = admission.proven;
  decision.certain = admission.certain;
  return decision;
}

std::map<int, Room> Engine::rooms(const State& state) const {
  std::map<int, Room> by_node;
  for (const int node : Bits{machine_.all_nodes})
    by_node[machine_.nodes[node].id] = policy_->room(machine_, state, node);
  return by_node;
}

CpuCounts Engine::free_cpus(const State& state) const {
  CpuCounts counts;
  for (const int node : Bits{machine_.cpu_nodes}) {
    Room room = policy_->room(machine_, state, node);
    // A policy that pins no CPUs has no room of its own.
    room.try_emplace(std::string(kCpuResource),
                     (machine_.nodes[node].cpus & state.grantable_cpus(machine_)).size());
    counts[machine_.nodes[node].id] = static_cast<int>(room.at(std::string(kCpuResource)));
  }
  return counts;
}

CpuCounts Engine::with_idle_siblings(CpuCounts counts) const {
  const int width = policy_->takes_whole_cores() ? machine_.threads_per_core() : 1;
  for (auto& [node, cpus] : counts) cpus = (cpus + width - 1) / width * width;
  return counts;
}

Allocation Engine::fall_back(const PodSpec& pod, const ContainerSpec& container) const {
  Allocation allocation = empty_allocation(pod, container);
  allocation.pool = policy_->default_pool();
  allocation.explanation = allocation_phrase(machine_, allocation);
  for (const auto& [resource, ids] : container.given_devices) {
    for (const Machine::Unit* unit : given_units(machine_, &container, resource))
      allocation.devices.push_back({.ref = unit->device});
  }
  return allocation;
}

void Engine::release(const std::string& uid, State& state, Plugins* plugins,
                     const std::string& container) {
  std::set<std::string> told;
  state.release([&](const Allocation& allocation) {
    if (allocation.owner.pod.uid != uid ||
        (!container.empty() && allocation.owner.name != container))
      return false;
    told.insert(allocation.plugins.begin(), allocation.plugins.end());
    return true;
  });
  tell_plugins(told, uid, state, plugins);
}

}  // namespace berth::qrm
