#include "model/topology.h"

#include <algorithm>
#include <set>

#include "model/quantity.h"

namespace berth {
namespace {

std::size_t shared_bridges(const Device& a, const Device& b) {
  const auto difference = std::ranges::mismatch(a.pcie_path, b.pcie_path);
  return static_cast<std::size_t>(difference.in1 - a.pcie_path.begin());
}

}  // namespace

std::string hugepage_resource(std::uint64_t page_bytes) {
  return "hugepages-" + Quantity(page_bytes).str();
}

std::string_view name_of(PcieDistance distance) {
  switch (distance) {
    case PcieDistance::kSameSwitch: return "on one PCIe switch";
    case PcieDistance::kSeveralSwitches: return "across several PCIe switches";
    case PcieDistance::kHostBridge: return "across a host bridge";
    case PcieDistance::kSameNode: return "across host bridges";
    case PcieDistance::kSameSocket: return "across NUMA nodes";
    case PcieDistance::kAcrossSockets: break;
  }
  return "across sockets";
}

const NumaNode* Topology::find_node(int id) const {
  const auto found = std::ranges::find(nodes, id, &NumaNode::id);
  return found == nodes.end() ? nullptr : &*found;
}

const Device* Topology::find_device(std::string_view pci_address) const {
  const auto found = std::ranges::lower_bound(devices, pci_address, {}, &Device::pci_address);
  return found != devices.end() && found->pci_address == pci_address ? &*found : nullptr;
}

MemoryAmounts Topology::total_memory() const {
  MemoryAmounts total;
  for (const NumaNode& node : nodes) {
    for (const auto& [type, bytes] : node.memory) total[type] += bytes;
  }
  return total;
}

NodeSet Topology::node_ids() const {
  NodeSet ids;
  for (const NumaNode& node : nodes) ids.insert(node.id);
  return ids;
}

NodeSet Topology::nodes_of(const CpuSet& cpus) const {
  NodeSet ids;
  if (cpus.empty()) return ids;
  for (const NumaNode& node : nodes) {
    if (node.cpus.intersects(cpus)) ids.insert(node.id);
  }
  return ids;
}

NodeSet Topology::home_nodes(const NodeSet& ids) const {
  CpuSet nearby;
  for (const int id : ids) {
    if (const NumaNode* node = find_node(id)) nearby |= node->nearby_cpus;
  }
  return nodes_of(nearby);
}

SocketSet Topology::sockets_of(const CpuSet& cpus) const {
  SocketSet ids;
  for (const Socket& socket : sockets) {
    if (socket.cpus.intersects(cpus)) ids.insert(socket.id);
  }
  return ids;
}

SocketSet Topology::sockets_of(const NodeSet& ids) const {
  SocketSet found;
  for (const NumaNode& node : nodes) {
    if (ids.contains(node.id)) found |= sockets_of(node.nearby_cpus);
  }
  return found;
}

CpuSet Topology::whole_cores(const CpuSet& cpus) const {
  CpuSet whole = cpus;
  CpuSet left = cpus;
  for (auto core = cores.begin(); core != cores.end() && !left.empty(); ++core) {
    if (!core->intersects(left)) continue;
    whole |= *core;
    left -= *core;
  }
  return whole;
}

NodeSet Topology::gpu_memory_nodes(std::string_view pci_address) const {
  NodeSet own;
  NodeSet possible;
  for (const NumaNode& node : nodes) {
    if (!node.cpus.empty() || !node.has_memory()) continue;
    if (pci_address.empty() || node.gpu_address.empty())
      possible.insert(node.id);
    else if (node.gpu_address == pci_address)
      own.insert(node.id);
  }
  return own.empty() ? possible : own;
}

Topology Topology::restricted_to(const CpuSet& cpus) const {
  Topology narrow = *this;
  narrow.offline |= online - cpus;
  narrow.online &= cpus;
  for (Socket& socket : narrow.sockets) socket.cpus &= cpus;
  for (NumaNode& node : narrow.nodes) {
    node.cpus &= cpus;
    node.nearby_cpus &= cpus;
  }
  for (std::vector<CpuSet>* groups : {&narrow.cores, &narrow.l3_groups}) {
    for (CpuSet& group : *groups) group &= cpus;
    std::erase(*groups, CpuSet());
    std::ranges::sort(*groups, {}, &CpuSet::first);
  }
  return narrow;
}

std::optional<PcieDistance> Topology::distance(const Device& a, const Device& b) const {
  const std::size_t shared = shared_bridges(a, b);
  // A path is a host bridge, a root port, and then two ports for each switch.
  if (shared >= 2) {
    const std::size_t ports_between = a.pcie_path.size() + b.pcie_path.size() - (2 * shared);
    return ports_between <= 2 ? PcieDistance::kSameSwitch : PcieDistance::kSeveralSwitches;
  }
  const bool located = !a.nodes.empty() && !b.nodes.empty();
  // A virtual machine may put devices of different nodes on one bus.
  if (shared == 1 && (!located || a.nodes.intersects(b.nodes))) return PcieDistance::kHostBridge;
  if (!located) return std::nullopt;
  if (a.nodes.intersects(b.nodes)) return PcieDistance::kSameNode;
  return sockets_of(a.nodes).intersects(sockets_of(b.nodes)) ? PcieDistance::kSameSocket
                                                             : PcieDistance::kAcrossSockets;
}

std::string describe_pcie_path(const Device& from, const Device& to) {
  const std::size_t shared = shared_bridges(from, to);
  std::string path = from.pci_address;
  // Up to the last shared bridge, then down.
  for (std::size_t i = from.pcie_path.size(); i > 0 && i >= shared; --i) {
    path += " > " + from.pcie_path[i - 1];
  }
  for (std::size_t i = shared; i < to.pcie_path.size(); ++i) path += " > " + to.pcie_path[i];
  return path + " > " + to.pci_address;
}

std::vector<std::string> Topology::hugepage_pools() const {
  std::set<std::string> pools;
  for (const NumaNode& node : nodes) {
    for (const auto& [resource, bytes] : node.memory) {
      if (resource != kMemoryResource && bytes > 0) pools.insert(resource);
    }
  }
  return {pools.begin(), pools.end()};
}

}  // namespace berth
