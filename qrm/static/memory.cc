#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "qrm/phrases.h"
#include "qrm/static/static.h"

namespace berth::qrm {
namespace {

MemoryAmounts requested_memory(const HintRequest& hint_request) {
  MemoryAmounts amounts;
  if (hint_request.pod.qos() != QosClass::kGuaranteed || hint_request.pod.has_pod_resources)
    return amounts;
  for (const ContainerSpec& named : hint_request.pod.containers) {
    // For a whole pod, the kubelet counts only the types that an app container asks for.
    if (hint_request.container != nullptr ? &named != hint_request.container
                                          : named.role != Role::kApp)
      continue;
    for (const Resources* list : {&named.requests, &named.limits}) {
      for (const auto& entry : *list) {
        if (!is_memory_resource(entry.first)) continue;
        amounts[entry.first] = hint_request.total([&](const ContainerSpec& container) {
          return container.request(entry.first).rounded_up();
        });
      }
    }
  }
  return amounts;
}

// The blocks that a later container of the pod takes over, if it gets exactly their nodes.
std::vector<MemoryBlock*> reusable_blocks(Admission& admission, Mask nodes,
                                          const std::string& type) {
  std::vector<MemoryBlock*> blocks;
  for (Allocation& allocation : admission.state.allocations) {
    if (allocation.role != Role::kInit || allocation.owner.pod != admission.pod.ref) continue;
    for (MemoryBlock& block : allocation.memory) {
      if (block.type == type && admission.machine.mask_of(block.nodes) == nodes)
        blocks.push_back(&block);
    }
  }
  return blocks;
}

// A node is unused, or used alone, or bound into a group with others.
class MemoryNodes {
 public:
  MemoryNodes(Admission& admission, const MemoryAmounts& wanted) : admission_(&admission) {
    const Machine& machine = admission.machine;
    Family when_empty{.domain = machine.all_nodes};
    for (const auto& [type, bytes] : wanted) {
      Need& free = free_.needs.emplace_back(Need{.resource = type, .amount = bytes});
      Need& all = when_empty.needs.emplace_back(free);
      for (const int node : Bits{machine.all_nodes}) {
        free.by_node[node] = admission.state.free_memory(machine, node, type);
        all.by_node[node] = machine.allocatable(node, type);
      }
    }
    free_.domain = machine.all_nodes;
    preferred_size_ =
        count(narrowest_set(when_empty, admission.budget).value_or(machine.all_nodes));
    for (const auto& [id, node] : admission.state.memory) {
      const Mask own = machine.mask_of({id});
      if (own == 0) continue;
      used_ |= own;
      group_of_[lowest(own)] = machine.mask_of(node.group);
    }
  }

  [[nodiscard]] std::vector<Hints> hints() const {
    std::vector<Hints> found;
    Family unused = free_;
    unused.domain &= ~used_;
    if (!unused.empty())
      found.push_back({.sets = std::move(unused), .preferred_size = preferred_size_});
    for (const Mask group : groups()) {
      const auto fits = [&](const Need& need) {
        std::uint64_t supply = need.supply(group);
        for (const MemoryBlock* block : reusable_blocks(*admission_, group, need.resource))
          supply += block->bytes;
        return supply >= need.amount;
      };
      if (keeps_groups(group) && std::ranges::all_of(free_.needs, fits))
        found.push_back({.sets = Family::only(group), .preferred_size = preferred_size_});
    }
    return found;
  }

  // The narrowest hint that has these nodes.
  [[nodiscard]] std::optional<Affinity> best_hint(Mask including) const {
    std::optional<Mask> best;
    for (Hints& some : hints()) {
      some.sets.required |= including;
      const auto set = narrowest_set(some.sets, admission_->budget);
      if (set && (!best || std::pair(count(*set), *set) < std::pair(count(*best), *best)))
        best = set;
    }
    if (!best) return std::nullopt;
    return Affinity{.nodes = *best, .preferred = count(*best) == preferred_size_};
  }

  [[nodiscard]] bool keeps_groups(Mask set) const {
    return std::ranges::all_of(group_of_, [&](const auto& entry) {
      return !has(set, entry.first) || entry.second == set;
    });
  }

  [[nodiscard]] const Family& free() const { return free_; }

  // What the group rules forbid. Empty if they cannot be what is in the way.
  [[nodiscard]] std::string describe_groups() const {
    const Machine& machine = admission_->machine;
    std::vector<std::string> parts;
    Mask alone = 0;
    for (const Mask group : groups()) {
      if (count(group) == 1)
        alone |= group;
      else
        parts.push_back(name_nodes(machine.ids_of(group)) + " are bound into one memory group");
    }
    Budget budget;
    if (alone != 0 && count(narrowest_set(free_, budget).value_or(0)) > 1)
      parts.push_back(fmt::format("{} cannot join a memory group, having memory pinned there alone",
                                  name_nodes(machine.ids_of(alone))));
    return list_phrase(parts);
  }

  [[nodiscard]] Refusal refuse(std::string_view where) const {
    const Machine& machine = admission_->machine;
    std::string text = total_shortage_phrase(machine, free_.needs, machine.all_nodes);
    if (text.empty()) {
      text = shortage_phrase(machine, free_.needs, where,
                             node_places(machine, machine.all_nodes, free_.needs));
      if (const std::string groups = describe_groups(); !groups.empty()) text += "; " + groups;
    }
    return {kAllocationError, text};
  }

 private:
  [[nodiscard]] std::set<Mask> groups() const {
    std::set<Mask> distinct;
    for (const auto& [node, group] : group_of_) distinct.insert(group);
    distinct.erase(0);
    return distinct;
  }

  Admission* admission_;
  Family free_;
  int preferred_size_ = 0;
  Mask used_ = 0;
  std::map<int, Mask> group_of_;
};

}  // namespace

MaybeRefusal StaticMemory::propose(const HintRequest& hint_request, Admission& admission,
                                   std::vector<Proposal>& proposals) const {
  const MemoryAmounts wanted = requested_memory(hint_request);
  if (wanted.empty()) return std::nullopt;
  const MemoryNodes nodes(admission, wanted);
  std::vector<Hints> hints = nodes.hints();
  // The kubelet reads "no set fits" as "any will do", and fails later.
  if (hints.empty()) return std::nullopt;
  proposals.push_back({.resource = std::string(kMemoryResource),
                       .hints = std::move(hints),
                       .copies = static_cast<int>(wanted.size()),
                       .needs = nodes.free().needs,
                       .remark = nodes.describe_groups()});
  return std::nullopt;
}

MaybeRefusal StaticMemory::allocate(const ContainerSpec& container, const Affinities& affinities,
                                    Admission& admission, Allocation& allocation) const {
  const MemoryAmounts wanted = requested_memory({.pod = admission.pod, .container = &container});
  if (wanted.empty()) return std::nullopt;
  if (!container.memory_unknown.empty()) {
    admission.note_unpinned(container, container.memory_unknown);
    return std::nullopt;
  }
  const Machine& machine = admission.machine;
  const MemoryNodes nodes(admission, wanted);
  Affinity hint = affinities.of(kMemoryResource);
  if (!nodes.free().contains(hint.nodes)) {
    const std::string from =
        hint.nodes == 0 ? "" : " with " + name_nodes(machine.ids_of(hint.nodes));
    const std::optional<Affinity> wider = nodes.best_hint(hint.nodes);
    if (!wider) return nodes.refuse("on one NUMA node or group" + from);
    if (hint.preferred && !wider->preferred)
      return nodes.refuse("on as few NUMA nodes as could hold it," + from);
    hint = *wider;
  }
  allocation.mems = machine.ids_of(hint.nodes);
  if (version_ >= 32 && count(hint.nodes) > 1 && !nodes.keeps_groups(hint.nodes))
    return nodes.refuse("on " + name_nodes(allocation.mems) +
                        ", which the merge chose but which cannot form a group");

  for (const auto& [type, bytes] : wanted) {
    std::uint64_t reused = 0;
    for (MemoryBlock* block : reusable_blocks(admission, hint.nodes, type)) {
      const std::uint64_t part = std::min(block->bytes, bytes - reused);
      block->bytes -= part;
      reused += part;
    }
    allocation.memory.push_back({.type = type, .bytes = bytes, .nodes = allocation.mems});
    admission.state.book(machine, allocation.memory.back(), reused);
  }
  return std::nullopt;
}

}  // namespace berth::qrm
