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

std::string explanation_of(const Placement& placed) {
  std::string text = placed.allocation.explanation + '.';
  if (!placed.fixed_cpus.empty())
    text += " Of that it has " + name_cpus(placed.fixed_cpus) + ", where it can stay.";
  if (placed.has_gpu_hook) text += " A runtime hook may have given it a GPU.";
  for (const std::string* more : {&placed.failure, &placed.caveat})
    text += more->empty() ? "" : ' ' + *more;
  return text;
}

}  // namespace

void join_placements(const PlacementReading& reading, NodeView& view) {
  view.enforcement = {.mode = reading.mode,
                      .policy = reading.policy,
                      .channel = reading.channel,
                      .pools = reading.pools,
                      .withheld = reading.withheld};
  for (const Placement& placed : reading.placements) {
    const Allocation& allocation = placed.allocation;
    const auto namesakes = std::ranges::equal_range(
        view.pods, allocation.owner.pod.qualified_name(), {}, name_of_pod<PodView>);
    const auto pod = std::ranges::find_if(
        namesakes, [&](const PodView& one) { return one.ref.may_be(allocation.owner.pod); });
    if (pod == namesakes.end()) continue;
    const auto container =
        std::ranges::find(pod->containers, allocation.owner.name, &ContainerView::name);
    if (container == pod->containers.end()) continue;
    container->decision = allocation;
    container->decision->explanation = explanation_of(placed);
    if (reading.mode != Mode::kEnforce || allocation.cpus.empty() || !container->cpus.empty())
      continue;
    container->placed_by_berth = true;
    container->cpus = allocation.cpus;
    if (container->memory.empty()) container->memory = blocks_of(allocation);
  }
}

}  // namespace berth
