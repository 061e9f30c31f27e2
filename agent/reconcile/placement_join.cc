#include "agent/reconcile/placement_join.h"

#include <algorithm>

namespace berth {
namespace {

// As the kubelet lists them: one block of each type, over all its memory nodes.
std::vector<MemoryBlock> blocks_of(const Allocation& allocation) {
  std::map<std::string, std::uint64_t> totals;
  for (const MemoryBlock& block : allocation.memory) totals[block.type] += block.bytes;
  std::vector<MemoryBlock> blocks;
  blocks.reserve(totals.size());
  for (const auto& [type, bytes] : totals)
    blocks.push_back({.type = type, .bytes = bytes, .nodes = allocation.mems});
  return blocks;
}

// Null if the view lacks it.
ContainerView* find_container(NodeView& view, const ContainerRef& ref) {
  const auto namesakes = pods_with_name_of(view, ref.pod);
  const auto pod =
      std::ranges::find_if(namesakes, [&](const PodView& one) { return one.ref.may_be(ref.pod); });
  if (pod == namesakes.end()) return nullptr;
  const auto container = std::ranges::find(pod->containers, ref.name, &ContainerView::name);
  return container == pod->containers.end() ? nullptr : &*container;
}

void add_placement(const std::shared_ptr<const Placement>& placed, bool is_in_force,
                   ContainerView& container) {
  const Allocation& allocation = placed->allocation;
  container.placement = SharedValue(placed);
  if (!is_in_force || allocation.cpus.empty() || !container.cpus.empty()) return;
  container.placed_by_berth = true;
  container.cpus = allocation.cpus;
  if (container.memory.empty()) container.memory = blocks_of(allocation);
}

// A pin ends with its container, and a static kubelet writes over it. What cannot be seen to have
// ended still counts.
bool is_still_pinned(const Allocation& allocation, const ContainerView& container,
                     const NodeView& view) {
  if (view.kubelet.settings.cpu_policy == "static" || container.state == ContainerState::kExited ||
      (!container.id.empty() && container.id != allocation.owner.id))
    return false;
  const std::optional<CpuSet>& actual = container.cgroup.cpus;
  if (!actual) return true;
  return allocation.cpus.empty() ? !actual->includes(view.cpus_for_pods())
                                 : *actual == (allocation.cpus & view.topology->online);
}

}  // namespace

void join_placements(const std::shared_ptr<const PlacementReading>& reading, NodeView& view) {
  view.enforcement = {.mode = reading->mode,
                      .policy = reading->policy,
                      .channel = reading->channel,
                      .pools = reading->pools,
                      .withheld = reading->withheld,
                      .is_shadow = reading->is_shadow};
  for (const Placement& placed : reading->leftovers) {
    ContainerView* container = find_container(view, placed.allocation.owner);
    if (container == nullptr || !is_still_pinned(placed.allocation, *container, view)) continue;
    container->pin_is_leftover = true;
    add_placement({reading, &placed}, true, *container);
  }
  for (const Placement& placed : reading->placements) {
    if (ContainerView* container = find_container(view, placed.allocation.owner))
      add_placement({reading, &placed}, reading->mode == Mode::kEnforce, *container);
  }
}

}  // namespace berth
