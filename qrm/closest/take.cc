#include "qrm/closest/take.h"

#include <algorithm>
#include <set>

namespace berth::qrm {
namespace {

// Splits the CPUs among the nodes of the leading devices in proportion, a core at a time, for as
// long as those nodes have any.
std::vector<int> share_out(const Machine& machine, const FreeCores& cores, const Candidate& spot,
                           int wanted, int step) {
  std::vector<int> devices(machine.nodes.size());
  for (const Machine::Unit* unit : spot.devices) {
    const Mask home = unit->home & spot.cost.mask;
    if (home != 0 && unit->device.resource == spot.devices[0]->device.resource)
      ++devices[lowest(home)];
  }
  std::vector<int> shares(machine.nodes.size());
  while (wanted > 0) {
    int next = -1;
    for (const int node : Bits{spot.cost.mask}) {
      if (devices[node] == 0 || shares[node] >= cores.threads_on(node)) continue;
      if (next < 0 ||
          ((2 * shares[node]) + step) * devices[next] < ((2 * shares[next]) + step) * devices[node])
        next = node;
    }
    if (next < 0) break;
    const int part = std::min({step, wanted, cores.threads_on(next) - shares[next]});
    shares[next] += part;
    wanted -= part;
  }
  return shares;
}

CpuSet take_cpus(const Machine& machine, const Zone& zone, const GroupRequest& ask,
                 const Candidate& spot, FreeResources& free_resources, Allocation& allocation) {
  FreeCores cores = zone.cores();
  const Mask nodes = spot.cost.mask;
  int missing = ask.whole_nodes ? spot.cost.free_cpus : ask.cpus;
  const std::vector<int> shares =
      share_out(machine, cores, spot, missing, machine.threads_per_core());
  CpuSet cpus;
  const auto take = [&](int from, int wanted) {
    for (const CpuSet& core : cores.take(from, wanted)) {
      for (const int cpu : core) {
        if (missing-- > 0)
          cpus.insert(cpu);
        else if (!free_resources.smt_sharing)
          allocation.idle.insert(cpu);
      }
    }
  };
  for (const int node : Bits{nodes}) take(node, std::min(shares[node], missing));
  // The rest goes to one node if it can. Else nodes are emptied in turn, so that what is left is in
  // one piece, and beside the free devices.
  for (Mask open = nodes; missing > 0;) {
    const auto rank = [&](int node) {
      return std::tuple(cores.threads_on(node) < missing, zone.device_share(node),
                        cores.threads_on(node));
    };
    int next = lowest(open);
    for (const int node : Bits{open}) next = rank(node) < rank(next) ? node : next;
    take(next, std::min(missing, cores.threads_on(next)));
    open &= ~bit(next);
  }
  if (ask.whole_nodes) allocation.idle |= (machine.cpus_of(nodes) & free_resources.cpus) - cpus;
  allocation.cpus |= cpus;
  free_resources.cpus -= allocation.held_cpus();
  return cpus;
}

// The kernel puts pages beside the CPU that touches them, so memory is accounted the same way.
void take_memory(const Machine& machine, const GroupRequest& ask, Mask nodes, const CpuSet& cpus,
                 FreeResources& free_resources, Allocation& allocation) {
  for (const auto& [type, bytes] : ask.memory) {
    std::vector<std::uint64_t>& free = free_resources.memory.at(type);
    std::vector<std::uint64_t> parts(free.size());
    std::uint64_t missing = bytes;
    for (const int node : Bits{nodes}) {
      const std::uint64_t share =
          bytes / std::max(1, cpus.size()) * (cpus & machine.nodes[node].cpus).size();
      missing -= parts[node] = std::min(share, free[node]);
    }
    for (const int node : Bits{nodes}) {
      const std::uint64_t more = std::min(missing, free[node] - parts[node]);
      missing -= more;
      parts[node] = ask.whole_nodes ? free[node] : parts[node] + more;
      free[node] -= parts[node];
      const int id = machine.nodes[node].id;
      if (machine.allocatable(node, type) > 0) allocation.mems.insert(id);
      if (parts[node] == 0) continue;
      auto block =
          std::ranges::find_if(allocation.memory, [&, &name = type](const MemoryBlock& one) {
            return one.type == name && one.nodes.contains(id);
          });
      if (block == allocation.memory.end())
        block = allocation.memory.insert(block, {.type = type, .nodes = {id}});
      block->bytes += parts[node];
    }
  }
}

}  // namespace

void take_candidate(const Machine& machine, const Zone& zone, const GroupRequest& ask,
                    const Candidate& spot, FreeResources& free_resources, Allocation& allocation) {
  const CpuSet cpus = take_cpus(machine, zone, ask, spot, free_resources, allocation);
  if (!ask.name.empty()) allocation.groups[ask.name] = cpus;
  take_memory(machine, ask, spot.cost.mask, cpus, free_resources, allocation);
  for (const Machine::Unit* unit : spot.devices) {
    const DeviceRef& device = unit->device;
    const bool nic = machine.resource(device.resource).kind == DeviceKind::kNic;
    const std::uint64_t megabits = nic ? ask.megabits_per_nic : 0;
    allocation.devices.push_back({.ref = device, .group = ask.name, .megabits = megabits});
    if (megabits > 0) free_resources.megabits[unit->hardware->port()] -= megabits;
  }
  const std::set<const Machine::Unit*> taken(spot.devices.begin(), spot.devices.end());
  for (auto& [resource, units] : free_resources.devices)
    std::erase_if(units, [&](const Machine::Unit* unit) { return taken.contains(unit); });
}

}  // namespace berth::qrm
