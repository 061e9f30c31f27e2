#include "agent/allocate/kubelet_holdings.h"

#include <algorithm>
#include <set>

namespace berth {
namespace {

bool same_blocks(const std::vector<MemoryBlock>& a, const std::vector<MemoryBlock>& b) {
  return std::ranges::is_permutation(a, b);
}

// What Berth is enforcing comes from its ledger. A leftover pin is held like the kubelet's.
bool is_in_open_ledger(const ContainerView& container) {
  return container.placed_by_berth && !container.pin_is_leftover;
}

// The kubelet's checkpoints name pods by UID. Without the runtime the view has no UIDs, so the pod
// is found by matching the entry against its containers' resources.
template <typename Entry, typename Holds>
const PodView* owner_of(const NodeView& view, const std::string& uid, const Entry& entry,
                        const std::set<const PodView*>& taken, const Holds& holds) {
  const auto found = std::ranges::find_if(view.pods, [&](const PodView& pod) {
    if (!pod.is_active() || !pod.listed || taken.contains(&pod)) return false;
    if (!pod.ref.uid.empty()) return pod.ref.uid == uid;
    return std::ranges::any_of(pod.containers, [&](const ContainerView& container) {
      return entry.contains(container.name) && holds(container, entry.at(container.name));
    });
  });
  return found == view.pods.end() ? nullptr : &*found;
}

// Records the memory manager's checkpoint in `state`, and returns the pods that it accounted for.
std::set<const PodView*> book_checkpoint(const NodeView& view, const MemoryCheckpoint& checkpoint,
                                         qrm::State& state) {
  std::set<const PodView*> booked;
  // A snapshot's checkpoint may have only the NUMA node groups, and no entries.
  if (checkpoint.entries.empty()) return booked;
  for (const auto& [id, node] : checkpoint.nodes) {
    if (node.blocks > 0) state.memory[id] = node;
  }
  for (const auto& [uid, entry] : checkpoint.entries) {
    const PodView* owner =
        owner_of(view, uid, entry, booked, [](const ContainerView& container, const auto& blocks) {
          return same_blocks(container.memory, blocks);
        });
    if (owner != nullptr) {
      booked.insert(owner);
      continue;
    }
    for (const auto& [name, blocks] : entry) {
      for (const MemoryBlock& block : blocks) state.unbook(block);
    }
  }
  return booked;
}

}  // namespace

std::vector<AllocatedDevice> checkpointed_devices(const NodeView& view,
                                                  const KubeletState& checkpoints) {
  std::vector<AllocatedDevice> held;
  if (!checkpoints.device_checkpoint) return held;
  std::set<const PodView*> seen;
  for (const auto& [uid, entry] : checkpoints.device_checkpoint->entries) {
    const PodView* owner =
        owner_of(view, uid, entry, seen, [](const ContainerView& container, const auto& devices) {
          return !devices.empty() &&
                 std::ranges::count(container.devices, devices.front().id, &DeviceRef::id) > 0;
        });
    if (owner == nullptr) continue;
    seen.insert(owner);
    for (const auto& [name, devices] : entry) {
      for (const DeviceRef& device : devices) held.push_back({.ref = device});
    }
  }
  return held;
}

qrm::State kubelet_holdings(const NodeView& view, const KubeletState& checkpoints,
                            const qrm::Machine& machine) {
  qrm::State state;
  const std::set<const PodView*> booked =
      checkpoints.memory_checkpoint ? book_checkpoint(view, *checkpoints.memory_checkpoint, state)
                                    : std::set<const PodView*>();
  Allocation unlisted{.allocated_by = AllocatedBy::kKubelet, .role = Role::kInit};
  for (const PodView& pod : view.pods) {
    if (!pod.is_active() || !pod.listed) continue;
    unlisted.cpus |= pod.exclusive_cpus();
    // Entries with no owner are those of pods that have gone, unless a pod's UID is unknown.
    if (pod.ref.uid.empty()) unlisted.cpus |= view.kubelet.unlisted_cpus;
    for (const ContainerView& container : pod.containers) {
      if (is_in_open_ledger(container)) {
        unlisted.cpus -= container.cpus;
        continue;
      }
      if (!container.holds_anything()) continue;
      Allocation& allocation =
          state.allocations.emplace_back(Allocation{.owner = ref_of(pod, &container),
                                                    .allocated_by = AllocatedBy::kKubelet,
                                                    .cpus = container.cpus});
      if (!allocation.cpus.empty()) allocation.cpu_class = CpuClass::kDedicated;
      allocation.requests[std::string(kCpuResource)] = Quantity(container.cpus.size());
      unlisted.cpus -= container.cpus;
      for (const MemoryBlock& block : container.memory) {
        allocation.requests[block.type] = Quantity(block.bytes);
        if (!booked.contains(&pod) && pod.pod_level.memory.empty()) state.book(machine, block);
      }
      for (const DeviceRef& device : container.devices)
        allocation.devices.push_back({.ref = device});
    }
    for (const MemoryBlock& block : pod.pod_level.memory) {
      if (!booked.contains(&pod)) state.book(machine, block);
    }
  }
  state.allocations.push_back(std::move(unlisted));
  if (checkpoints.device_checkpoint)
    state.allocations.push_back({.allocated_by = AllocatedBy::kKubelet,
                                 .role = Role::kInit,
                                 .devices = checkpointed_devices(view, checkpoints)});
  return state;
}

bool is_enforcing(const NodeState& node) {
  return node.readings.placement && node.readings.placement->mode == Mode::kEnforce &&
         !node.readings.placement->policy.empty();
}

qrm::State holdings(const NodeState& node, const qrm::Machine& machine) {
  if (!node.readings.kubelet) return {};
  qrm::State state = kubelet_holdings(*node.view, node.readings.kubelet->state, machine);
  if (!is_enforcing(node)) return state;
  for (const Placement& placed : node.readings.placement->placements)
    state.adopt(machine, placed.allocation);
  state.withheld = node.readings.placement->withheld;
  // These are promised to the holders of CPU tokens.
  for_each_container(*node.view, [&](const PodView&, const ContainerView& container) {
    if (container.cpus.empty())
      state.withheld |= state.set_aside(machine, count_by_node(cpu_tokens_in(container.devices)));
  });
  return state;
}

}  // namespace berth
