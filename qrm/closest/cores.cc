#include "qrm/closest/cores.h"

#include <algorithm>
#include <limits>

namespace berth::qrm {
namespace {

// Which sizes to take so that their sum is the least that reaches `wanted`, with no more than
// `most` of them. Earlier ones are taken first. Such a choice must exist.
std::vector<std::size_t> least_sum(const std::vector<int>& sizes, int wanted, int most) {
  constexpr int kImpossible = std::numeric_limits<int>::max() / 2;
  const auto sums = static_cast<std::size_t>(wanted) + std::ranges::max(sizes);
  // fewest[i][sum] is how many of the sizes from i on add up to exactly that.
  std::vector fewest(sizes.size() + 1, std::vector<int>(sums, kImpossible));
  fewest.back()[0] = 0;
  for (std::size_t i = sizes.size(); i-- > 0;) {
    fewest[i] = fewest[i + 1];
    for (std::size_t sum = sizes[i]; sum < sums; ++sum)
      fewest[i][sum] = std::min(fewest[i][sum], fewest[i + 1][sum - sizes[i]] + 1);
  }
  int sum = wanted;
  while (fewest[0][sum] > most) ++sum;
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; sum > 0; ++i) {
    if (sizes[i] > sum || fewest[i + 1][sum - sizes[i]] >= most) continue;
    chosen.push_back(i);
    sum -= sizes[i];
    --most;
  }
  return chosen;
}

}  // namespace

FreeCores::FreeCores(const Machine& machine, const CpuSet& free, bool smt_sharing)
    : blocks_(machine.nodes.size()), by_node_(machine.nodes.size()) {
  std::map<std::pair<int, int>, Block> blocks;
  for (const Machine::Core& core : machine.cores) {
    if (smt_sharing ? !free.intersects(core.cpus) : !free.includes(core.cpus)) continue;
    Block& block = blocks[{core.node, core.l3}];
    const int threads = block.cores.emplace_back(core.cpus & free).size();
    block.threads += threads;
    by_node_[core.node] += threads;
  }
  for (auto& [place, block] : blocks) {
    std::ranges::stable_sort(block.cores, std::greater(), &CpuSet::size);
    blocks_[place.first].push_back(std::move(block));
  }
  for (std::vector<Block>& some : blocks_) std::ranges::stable_sort(some, {}, &Block::threads);
}

int FreeCores::fewest_l3(int node, int wanted) const {
  int groups = 0;
  for (auto block = blocks_[node].rbegin(); wanted > 0; ++block, ++groups) wanted -= block->threads;
  return groups;
}

std::vector<CpuSet> FreeCores::take(int node, int wanted) {
  if (wanted <= 0) return {};
  std::vector<Block>& blocks = blocks_[node];
  std::vector<int> sizes;
  sizes.reserve(blocks.size());
  for (const Block& block : blocks) sizes.push_back(block.threads);
  // The smaller groups are emptied first, so that what is left over is in one piece.
  std::vector<std::pair<CpuSet, Block*>> cores;
  for (const std::size_t i : least_sum(sizes, wanted, fewest_l3(node, wanted))) {
    for (const CpuSet& core : blocks[i].cores) cores.emplace_back(core, &blocks[i]);
  }
  sizes.clear();
  for (const auto& [core, block] : cores) sizes.push_back(core.size());

  std::vector<CpuSet> taken;
  for (const std::size_t i : least_sum(sizes, wanted, static_cast<int>(sizes.size()))) {
    const auto& [core, block] = cores[i];
    std::erase(block->cores, core);
    block->threads -= sizes[i];
    by_node_[node] -= sizes[i];
    taken.push_back(core);
  }
  std::erase_if(blocks, [](const Block& block) { return block.threads == 0; });
  std::ranges::stable_sort(blocks, {}, &Block::threads);
  return taken;
}

}  // namespace berth::qrm
