#include "qrm/state.h"

#include <algorithm>

namespace berth::qrm {

CpuSet State::held_cpus() const {
  CpuSet held;
  for (const Allocation& allocation : allocations) (held |= allocation.cpus) |= allocation.idle;
  return held;
}

CpuSet State::set_aside(const Machine& machine, CpuCounts counts) const {
  if (counts.empty()) return {};
  const CpuSet free = grantable_cpus(machine);
  CpuSet chosen;
  for (const bool whole : {true, false}) {
    for (auto core = machine.cores.rbegin(); core != machine.cores.rend(); ++core) {
      int& missing = counts[machine.nodes[core->node].id];
      if (missing <= 0 || free.includes(core->cpus) != whole) continue;
      for (const int cpu : core->cpus& free) {
        if (missing-- > 0) chosen.insert(cpu);
      }
    }
  }
  return chosen;
}

std::uint64_t State::free_memory(const Machine& machine, int position,
                                 const std::string& type) const {
  const int id = machine.nodes[position].id;
  std::uint64_t free = machine.allocatable(position, type);
  if (const auto node = memory.find(id); node != memory.end() && node->second.bytes.contains(type))
    free -= std::min(free, node->second.bytes.at(type));
  if (const auto node = available.find(id); node != available.end() && node->second.contains(type))
    free = std::min(free, node->second.at(type));
  return free;
}

std::uint64_t State::find_memory(const Machine& machine, const NodeSet& nodes,
                                 const std::string& type, std::uint64_t bytes,
                                 std::vector<MemoryBlock>& blocks) const {
  for (const int node : Bits{machine.mask_of(nodes)}) {
    const std::uint64_t part = std::min(bytes, free_memory(machine, node, type));
    if (part > 0)
      blocks.push_back({.type = type, .bytes = part, .nodes = {machine.nodes[node].id}});
    bytes -= part;
  }
  return bytes;
}

Units State::free_units(const Machine& machine, std::string_view resource) const {
  std::vector<std::string_view> held;
  for (const Allocation& allocation : allocations) {
    for (const AllocatedDevice& device : allocation.devices) {
      if (device.ref.resource == resource) held.emplace_back(device.ref.id);
    }
  }
  std::ranges::sort(held);
  Units free;
  for (const Machine::Unit& unit : machine.resource(resource).units) {
    if (unit.device.healthy && !std::ranges::binary_search(held, std::string_view(unit.device.id)))
      free.push_back(&unit);
  }
  return free;
}

void State::book(const Machine& machine, const MemoryBlock& block, std::uint64_t reused) {
  std::uint64_t left = block.bytes - std::min(block.bytes, reused);
  const Mask nodes = machine.mask_of(block.nodes);
  for (const int position : Bits{nodes}) {
    // Any excess is recorded on the last node, so that unbook() subtracts no other container's
    // memory.
    const bool last = nodes >> static_cast<unsigned>(position) == 1;
    const std::uint64_t part =
        last ? left : std::min(left, free_memory(machine, position, block.type));
    BookedNode& node = memory[machine.nodes[position].id];
    ++node.blocks;
    node.group = block.nodes;
    if (part > 0) node.bytes[block.type] += part;
    left -= part;
  }
}

void State::unbook(const MemoryBlock& block) {
  std::uint64_t left = block.bytes;
  for (const int id : block.nodes) {
    const auto node = memory.find(id);
    if (node == memory.end()) continue;
    std::uint64_t& booked = node->second.bytes[block.type];
    const std::uint64_t part = std::min(left, booked);
    booked -= part;
    left -= part;
    if (booked == 0) node->second.bytes.erase(block.type);
    if (--node->second.blocks <= 0) memory.erase(node);
  }
}

void State::adopt(const Machine& machine, Allocation allocation) {
  for (const MemoryBlock& block : allocation.memory) book(machine, block);
  allocations.push_back(std::move(allocation));
}

void State::release(const std::function<bool(const Allocation&)>& matches) {
  std::erase_if(allocations, [&](const Allocation& allocation) {
    if (!matches(allocation)) return false;
    for (const MemoryBlock& block : allocation.memory) unbook(block);
    return true;
  });
}

}  // namespace berth::qrm
