#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/id_set.h"

namespace berth::demo {

// A made-up server with two threads a core, numbered as x86 firmware does: all first threads,
// then all second ones. Each NUMA node has a PCIe switch with its GPUs and one SR-IOV NIC.
struct Machine {
  int sockets = 2;
  int nodes_per_socket = 1;
  int cores_per_node = 16;
  int gpus_per_node = 2;
  int vfs_per_node = 8;

  static constexpr std::uint64_t kNodeMemory = std::uint64_t{256} << 30U;

  [[nodiscard]] int nodes() const { return sockets * nodes_per_socket; }
  [[nodiscard]] int gpus() const { return nodes() * gpus_per_node; }
  [[nodiscard]] int vfs() const { return nodes() * vfs_per_node; }
  // Both threads of `count` cores of a node, from its core `first`.
  [[nodiscard]] CpuSet cores(int node, int first, int count) const;
  [[nodiscard]] CpuSet all_cpus() const;

  // GPUs and virtual functions are numbered across the machine.
  [[nodiscard]] std::string gpu_address(int gpu) const;
  [[nodiscard]] std::string gpu_port(int gpu) const;
  [[nodiscard]] static std::string gpu_uuid(int gpu);
  [[nodiscard]] std::string vf_address(int vf) const;

  [[nodiscard]] std::string hwloc_xml() const;
  // /proc/stat, with no steal and no interrupts.
  [[nodiscard]] std::string idle_proc_stat() const;
  // What /sys and /proc have about its devices, by path.
  [[nodiscard]] std::map<std::string, std::string> driver_files() const;
};

}  // namespace berth::demo
