#pragma once

// Finds the best place for one group within one zone: the part of the machine that its alignment
// keeps it to.

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "qrm/closest/cores.h"
#include "qrm/closest/devices.h"
#include "qrm/treatment.h"

namespace berth::qrm {

// The resources that are still free during a search. Placing a group subtracts from them.
struct FreeResources {
  CpuSet cpus;
  bool smt_sharing = false;
  std::map<std::string, std::vector<std::uint64_t>> memory;  // By type, then node.
  std::map<std::string, Units, std::less<>> devices;
  std::map<std::string, std::uint64_t> megabits;  // By port.
  Mask untouched_nodes = 0;                       // No container has CPUs or memory there.
};

// A request that is aligned as a whole: one Group of a container, or a container without groups.
struct GroupRequest {
  std::string name;
  int cpus = 0;
  MemoryAmounts memory;
  DeviceCounts devices;
  Align align = Align::kNone;
  std::uint64_t megabits_per_nic = 0;
  bool whole_nodes = false;
  Mask near = 0;  // Where the rest of its pod is.
};

// What `closest` minimises, in this order.
struct Cost {
  int nodes = 0;
  int sockets = 0;
  std::int64_t distance = 0;
  std::int64_t links = 0;  // `links` and `pairing` are the two costs of DeviceChoice.
  std::int64_t pairing = 0;
  int away = 0;       // How many of the nodes the rest of the pod is not on.
  int l3_groups = 0;  // Only on one node: across nodes, filling the gaps matters more.
  // The chosen nodes' shares of each resource's free GPUs or ports, in millionths. A low share
  // leaves the free devices together, and with CPUs beside them.
  int device_share = 0;
  int free_cpus = 0;  // On the chosen nodes. Fewer leaves the largest blocks whole.
  Mask mask = 0;
  auto operator<=>(const Cost&) const = default;
};

// A candidate placement for a GroupRequest: its NUMA nodes (`cost.mask`), its devices and its
// cost.
struct Candidate {
  Cost cost;
  Units devices;
};

// A part of the machine that satisfies a GroupRequest's alignment: the whole machine, a socket, a
// NUMA node or a PCIe switch. It is not a NodeResourceTopology zone.
class Zone {
 public:
  // The zones that the ask's alignment allows. The arguments must outlive the zones.
  static std::vector<Zone> all(const Machine& machine, const FreeResources& free_resources,
                               const GroupRequest& ask);

  [[nodiscard]] std::optional<Candidate> best_spot(Budget& budget) const;
  [[nodiscard]] const std::string& name() const { return name_; }
  // What the ask needs, and what the zone's nodes have of it.
  [[nodiscard]] const Family& family() const { return family_; }
  [[nodiscard]] const FreeCores& cores() const { return *cores_; }
  [[nodiscard]] int device_share(int node) const { return device_shares_[node]; }

 private:
  Zone(const Machine& machine, const FreeResources& free_resources, const GroupRequest& ask,
       std::string name, Mask nodes, std::shared_ptr<const FreeCores> cores,
       const std::vector<std::string>& root_port = {});

  void add_devices(const std::vector<std::string>& root_port);
  [[nodiscard]] int fewest_sockets(Mask chosen, Mask open, int missing) const;
  void consider(Mask nodes, Budget& budget, std::optional<Candidate>& best) const;

  const Machine* machine_;
  const FreeResources* free_resources_;
  const GroupRequest* ask_;
  std::string name_;
  std::shared_ptr<const FreeCores> cores_;
  Family family_;
  std::vector<DeviceWant> wants_;   // GPUs first.
  std::vector<int> device_shares_;  // By node.
  int nodes_per_socket_ = 1;        // At most.
};

}  // namespace berth::qrm
