#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/identity.h"
#include "model/topology.h"
#include "qrm/mask.h"

namespace berth::qrm {

// The resources that may be allocated.
struct Inventory {
  CpuSet reserved_cpus;
  std::map<int, MemoryAmounts> memory;  // By node id. Here "memory" leaves the hugepage pools out.
  std::vector<DeviceRef> devices;
  std::map<std::string, std::uint64_t> port_megabits;  // Overrides the ports' own speeds.
  std::optional<CpuSet> kubepods_cpus;  // Set if pods may use only some of the online CPUs.
  // The real kubelet can give out a CPU that is not free, where cores differ in width. A prediction
  // of it copies that fault, and a policy that Berth enforces must not.
  bool predicts_kubelet = false;
  bool operator==(const Inventory&) const = default;
};

// The topology and the inventory, arranged for searching. A "position" is an index into one of the
// lists here, as opposed to the kernel's id.
struct Machine {
  struct Node {
    int id = 0;
    CpuSet cpus;
    Mask sockets = 0;            // By position in the topology's list.
    std::vector<int> distances;  // By position.
    MemoryAmounts memory;
  };
  struct Core {
    CpuSet cpus;
    int node = 0;  // `node`, `socket` and `l3` are positions, not ids.
    int socket = 0;
    int l3 = -1;  // Negative if it has none.
  };
  // One device id that the kubelet can allocate: a whole device, a share of one, or a virtual
  // function.
  struct Unit {
    DeviceRef device;
    const Device* hardware = nullptr;
    Mask plugin_nodes = 0;
    Mask home = 0;  // The nodes whose CPUs are beside it; none if that is unknown.
    // The physical device behind the unit. Units of one site are interchangeable: shares of a GPU,
    // or functions of a NIC's port.
    int site = 0;
  };
  struct Resource {
    DeviceKind kind = DeviceKind::kOther;
    std::vector<Unit> units;  // Sorted by site and id.
  };

  // Fails if there are more than kMaxNodes nodes, or no CPU in any.
  static absl::StatusOr<Machine> make(std::shared_ptr<const Topology> topology,
                                      const Inventory& inventory);

  [[nodiscard]] Mask mask_of(const NodeSet& ids) const;
  [[nodiscard]] NodeSet ids_of(Mask mask) const;
  [[nodiscard]] CpuSet cpus_of(Mask mask) const;
  [[nodiscard]] Mask nodes_of(const CpuSet& some) const;
  [[nodiscard]] int count_sockets(Mask mask) const;
  // Over all ordered pairs, each node with itself too.
  [[nodiscard]] std::int64_t total_distance(Mask mask) const;
  [[nodiscard]] int threads_per_core() const {
    return cpus.size() / static_cast<int>(cores.size());
  }
  [[nodiscard]] std::uint64_t allocatable(int position, const std::string& type) const;
  // Empty if no plugin offers it.
  [[nodiscard]] const Resource& resource(std::string_view name) const;
  // Null if there is none.
  [[nodiscard]] const Unit* find_unit(std::string_view name, std::string_view id) const;

  std::shared_ptr<const Topology> topology;
  std::vector<Node> nodes;
  std::vector<Core> cores;  // Sorted by lowest CPU.
  Mask all_nodes = 0;
  Mask cpu_nodes = 0;
  CpuSet cpus;  // Online, and in a node.
  CpuSet reserved;
  bool predicts_kubelet = false;  // As in Inventory.
  std::map<std::string, Resource, std::less<>> resources;
  std::map<std::string, std::uint64_t> port_megabits;  // Absent if unknown.
  // Between sites: a PcieDistance, and the bandwidth of NVLink or XGMI in GB/s.
  std::vector<std::vector<int>> pcie_distance;
  std::vector<std::vector<int>> link_speed;
};

using Units = std::vector<const Machine::Unit*>;

}  // namespace berth::qrm
