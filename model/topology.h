#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"
#include "model/id_set.h"

namespace berth {

// Bytes by Kubernetes resource name: "memory", "hugepages-2Mi".
using MemoryAmounts = std::map<std::string, std::uint64_t>;

inline constexpr std::string_view kCpuResource = "cpu";
inline constexpr std::string_view kMemoryResource = "memory";

// Kubernetes' name for pages of this size: "hugepages-2Mi".
std::string hugepage_resource(std::uint64_t page_bytes);

struct NumaNode {
  int id = 0;
  CpuSet cpus;           // Its own. No CPU is in two nodes, but one can be in none.
  CpuSet nearby_cpus;    // For a CPU-less node, those it is attached to, if known; else `cpus`.
  MemoryAmounts memory;  // As in Kubernetes, "memory" includes the hugepage pools.
  std::map<int, int> distances;  // By node id; empty if the firmware gives none.
  std::string gpu_address;       // If it is known to be a GPU's memory, as on GH200 and GB200.

  [[nodiscard]] bool has_memory() const {
    const auto bytes = memory.find(std::string(kMemoryResource));
    return bytes != memory.end() && bytes->second > 0;
  }
  bool operator==(const NumaNode&) const = default;
};

struct Socket {
  int id = 0;
  CpuSet cpus;
  bool operator==(const Socket&) const = default;
};

// How far apart two devices are, nearest first.
enum class PcieDistance : std::uint8_t {
  kSameSwitch,
  kSeveralSwitches,
  kHostBridge,
  kSameNode,
  kSameSocket,
  kAcrossSockets,
};

std::string_view name_of(PcieDistance distance);

// The machine. Every list is sorted by id, lowest CPU or address. Ids may be sparse.
struct Topology {
  std::string host_name;
  std::vector<Socket> sockets;
  std::vector<NumaNode> nodes;
  std::vector<CpuSet> l3_groups;
  std::vector<CpuSet> cores;  // Online threads only, so widths differ.
  CpuSet online;
  CpuSet offline;
  std::optional<CpuSet> isolated;  // An XML file from lstopo does not say.
  std::vector<Device> devices;

  // Null if there is none.
  [[nodiscard]] const NumaNode* find_node(int id) const;
  [[nodiscard]] const Device* find_device(std::string_view pci_address) const;

  [[nodiscard]] NodeSet node_ids() const;
  // Summed over the NUMA nodes.
  [[nodiscard]] MemoryAmounts total_memory() const;
  // The resource names of the hugepage sizes that have pages, sorted.
  [[nodiscard]] std::vector<std::string> hugepage_pools() const;
  [[nodiscard]] NodeSet nodes_of(const CpuSet& cpus) const;
  // The same nodes, with each CPU-less one replaced by those whose CPUs it is attached to.
  [[nodiscard]] NodeSet home_nodes(const NodeSet& ids) const;
  [[nodiscard]] SocketSet sockets_of(const CpuSet& cpus) const;
  [[nodiscard]] SocketSet sockets_of(const NodeSet& ids) const;
  // The CPUs with all their sibling threads.
  [[nodiscard]] CpuSet whole_cores(const CpuSet& cpus) const;
  // The NUMA nodes that may hold this GPU's memory. If none is known to be its own, that is every
  // node with memory and no CPUs which is not another GPU's. An empty address is any GPU.
  [[nodiscard]] NodeSet gpu_memory_nodes(std::string_view pci_address) const;
  // The machine as it looks from a cpuset: its other CPUs are offline.
  [[nodiscard]] Topology restricted_to(const CpuSet& cpus) const;
  // Nothing if the devices share no bridge and either has no known node.
  [[nodiscard]] std::optional<PcieDistance> distance(const Device& a, const Device& b) const;

  bool operator==(const Topology&) const = default;
};

// The bridges between two devices: "0000:41:00.0 > 0000:40:00.0 > ... > 0000:82:00.0".
std::string describe_pcie_path(const Device& from, const Device& to);

}  // namespace berth
