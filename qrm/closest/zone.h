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

// What is free. Placing a group takes from it.
struct Stock {
  CpuSet cpus;
  bool smt_sharing = false;
  std::map<std::string, std::vector<std::uint64_t>> memory;  // By type, then node.
  std::map<std::string, Units, std::less<>> devices;
  std::map<std::string, std::uint64_t> megabits;  // By port.
  Mask untouched_nodes = 0;                       // No container has CPUs or memory there.
};

// A group, or a container that has none.
struct Ask {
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
  std::int64_t links = 0;  // These two are DeviceChoice's.
  std::int64_t pairing = 0;
  int away = 0;       // Its nodes that the rest of its pod is not on.
  int l3_groups = 0;  // Only on one node: across nodes, filling the gaps matters more.
  // Its nodes' shares of each resource's free GPUs or ports, in millionths. Taking little of that
  // leaves devices together, and with CPUs beside them.
  int device_share = 0;
  int free_cpus = 0;  // Of its nodes. Few leaves the largest blocks whole.
  Mask mask = 0;
  auto operator<=>(const Cost&) const = default;
};

struct Spot {
  Cost cost;
  Units devices;
};

class Zone {
 public:
  // Those that the ask's alignment allows. The arguments must outlive them.
  static std::vector<Zone> all(const Machine& machine, const Stock& stock, const Ask& ask);

  [[nodiscard]] std::optional<Spot> best_spot(Budget& budget) const;
  [[nodiscard]] const std::string& name() const { return name_; }
  // What the ask needs, and what the zone's nodes have of it.
  [[nodiscard]] const Family& family() const { return family_; }
  [[nodiscard]] const FreeCores& cores() const { return *cores_; }
  [[nodiscard]] int device_share(int node) const { return device_shares_[node]; }

 private:
  Zone(const Machine& machine, const Stock& stock, const Ask& ask, std::string name, Mask nodes,
       std::shared_ptr<const FreeCores> cores, const std::vector<std::string>& root_port = {});

  void add_devices(const std::vector<std::string>& root_port);
  [[nodiscard]] int fewest_sockets(Mask chosen, Mask open, int missing) const;
  void consider(Mask nodes, Budget& budget, std::optional<Spot>& best) const;

  const Machine* machine_;
  const Stock* stock_;
  const Ask* ask_;
  std::string name_;
  std::shared_ptr<const FreeCores> cores_;
  Family family_;
  std::vector<DeviceWant> wants_;   // GPUs first.
  std::vector<int> device_shares_;  // By node.
  int nodes_per_socket_ = 1;        // At most.
};

}  // namespace berth::qrm
