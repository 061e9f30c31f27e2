#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/allocation.h"
#include "qrm/machine.h"

namespace berth::qrm {

// The allocations on a node. To "book" memory is to record it as allocated on NUMA nodes.
struct State {
  std::vector<Allocation> allocations;
  // By node id, and only for nodes that are in use. A block over several nodes does not say how
  // much is on each, so that is kept here, by the kubelet's rules.
  std::map<int, BookedNode> memory;

  // Shared CPUs that must not become exclusive, since a container that cannot be moved may use
  // them.
  CpuSet withheld;
  // By node id: what the kernel could still give, if that is known. Unpinned containers are not
  // booked, but use memory all the same.
  std::map<int, MemoryAmounts> available;

  [[nodiscard]] CpuSet held_cpus() const;
  [[nodiscard]] CpuSet grantable_cpus(const Machine& machine) const {
    return machine.cpus - machine.reserved - withheld - held_cpus();
  }
  // That many of the grantable CPUs of each NUMA node, or all that it has. They are in whole cores
  // where they can be, and from the end that policies take last.
  [[nodiscard]] CpuSet set_aside(const Machine& machine, CpuCounts counts) const;
  [[nodiscard]] std::uint64_t free_memory(const Machine& machine, int position,
                                          const std::string& type) const;
  // Adds blocks of free memory to `blocks`, from the nodes in id order, and returns what is
  // missing.
  std::uint64_t find_memory(const Machine& machine, const NodeSet& nodes, const std::string& type,
                            std::uint64_t bytes, std::vector<MemoryBlock>& blocks) const;
  // The healthy units of a resource that nobody holds, in the machine's order.
  [[nodiscard]] Units free_units(const Machine& machine, std::string_view resource) const;

  // Fills the block's nodes in id order. `reused` bytes of it are booked already.
  void book(const Machine& machine, const MemoryBlock& block, std::uint64_t reused = 0);
  // Empties them in the same order.
  void unbook(const MemoryBlock& block);
  // Adds an allocation that was made elsewhere, and books its memory.
  void adopt(const Machine& machine, Allocation allocation);
  // Removes the matching allocations, and frees their resources.
  void release(const std::function<bool(const Allocation&)>& matches);

  bool operator==(const State&) const = default;
};

}  // namespace berth::qrm
