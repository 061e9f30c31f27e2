#pragma once

// What one container has been given. It names CPUs, nodes and devices by their ids, so it
// keeps its meaning when the machine changes.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/kubelet.h"
#include "model/workload.h"

namespace berth {

// Katalyst's QoS levels.
enum class CpuClass : std::uint8_t { kShared, kDedicated, kReclaimed, kSystem };

inline constexpr std::array<std::string_view, 4> kCpuClassNames = {
    "shared_cores", "dedicated_cores", "reclaimed_cores", "system_cores"};

constexpr std::string_view name_of(CpuClass cpu_class) {
  return kCpuClassNames.at(static_cast<std::size_t>(cpu_class));
}

// The only pool of a policy that has just one is named "".
inline std::string pool_title(const std::string& pool) { return pool.empty() ? "shared" : pool; }

struct AllocatedDevice {
  DeviceRef ref;
  std::string group;
  std::uint64_t megabits = 0;  // Booked on its port.
  bool operator==(const AllocatedDevice&) const = default;
};

// Who made an allocation. kPlan marks that of a plan or a dry run, which is not in force.
enum class AllocatedBy : std::uint8_t { kBerth, kKubelet, kPlan };

struct Allocation {
  ContainerRef owner;  // Empty if the resources are taken by no known container.
  AllocatedBy allocated_by = AllocatedBy::kBerth;
  Role role = Role::kApp;
  CpuClass cpu_class = CpuClass::kShared;
  std::string pool;    // Of a container with no CPUs of its own. Empty for the only shared pool.
  Resources requests;  // Of CPU, memory and hugepages.

  CpuSet cpus;
  CpuSet idle;  // Their sibling threads, which nobody gets.
  std::map<std::string, CpuSet> groups;
  NodeSet mems;  // Empty if its memory is not pinned.
  std::vector<MemoryBlock> memory;
  std::vector<AllocatedDevice> devices;

  std::vector<std::string> plugins;  // The external policy plugins involved in it.
  Labels environment;                // The variables that those plugins set.
  std::string explanation;

  [[nodiscard]] CpuSet held_cpus() const { return cpus | idle; }
  bool operator==(const Allocation&) const = default;
};

}  // namespace berth
