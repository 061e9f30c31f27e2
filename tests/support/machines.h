#pragma once

// Made-up machines and pods for the policies' tests and benches.

#include <random>
#include <string>

#include "qrm/engine.h"

namespace berth::test {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  // Both ends are included. The standard's distributions differ between libraries.
  int roll(int low, int high) {
    return low + static_cast<int>(engine_() % static_cast<unsigned>(high - low + 1));
  }
  bool chance(int percent) { return roll(1, 100) <= percent; }

 private:
  std::mt19937 engine_;
};

inline constexpr const char* kGpu = "example.com/gpu";
inline constexpr const char* kNic = "example.com/nic";

// CPUs are numbered node by node, with siblings side by side.
struct Shape {
  int sockets = 2;
  int nodes_per_socket = 1;
  int l3_per_node = 1;
  int cores_per_l3 = 4;
  int threads = 2;
  int switches_per_node = 1;
  int gpus_per_switch = 1;
  int nics_per_switch = 1;
  std::uint64_t gib_per_node = 16;
};

Topology make_topology(const Shape& shape);
// Small, with sparse ids, cores of mixed widths, missing devices, NVLink and CPU-less nodes.
Topology random_topology(Dice& dice);

// All memory, each GPU as kGpu, and each NIC `functions` times as kNic.
qrm::Inventory whole_inventory(const Topology& topology, int functions = 1);
qrm::Engine make_engine(const Topology& topology, const qrm::Section& section, int functions = 1);

// A pod with one container, "main". `limits` is such as "cpu=4 memory=1Gi gpu=1 nic=1".
PodSpec make_pod(const std::string& name, const std::string& limits);

// The nodes that hold a grant's CPUs, memory and devices.
NodeSet footprint(const Topology& topology, const Allocation& allocation);
int l3_groups_of(const Topology& topology, const CpuSet& cpus);

}  // namespace berth::test
