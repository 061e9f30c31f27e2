#pragma once

// What the Allocator asks of the actuators, and what they report back.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/placement.h"

namespace berth {

struct DesiredCpuset {
  ContainerRef container;
  std::string cgroup;
  AllocatedBy allocated_by =
      AllocatedBy::kBerth;  // kKubelet if this repairs the kubelet's assignment.
  Pin pin;
  Pin original;  // What is restored when the pin is undone.
  bool is_exclusive = false;
  std::string pool;          // Set only in an undo, for the audit trail.
  bool may_update = true;    // If not, the cgroup is only read.
  bool is_starting = false;  // It has been created, and may have no cgroup yet.
  // When this rises, the actuator forgets its earlier attempts: the pin has been sent some other
  // way, or is requested anew.
  std::uint64_t generation = 0;
  bool operator==(const DesiredCpuset&) const = default;
};

struct DesiredInterrupts {
  CpuSet quiet;         // The CPUs that they leave.
  CpuSet destinations;  // Where one may go that has no other CPU left.
  std::map<int, CpuSet> numa_nodes;
  std::map<std::string, CpuSet>
      own_cpus;  // By PCI address: those whose interrupts go to their holder.
  bool operator==(const DesiredInterrupts&) const = default;
};

// The state that the node should be in. Each actuator has a member here, and one in Outcomes.
struct Desired {
  enum class Action : std::uint8_t { kDiff, kApply, kUndo };

  Action action = Action::kDiff;
  std::string runtime_socket;
  std::vector<DesiredCpuset> cpusets;
  DesiredInterrupts interrupts;
  bool operator==(const Desired&) const = default;
};

struct CpusetOutcome {
  enum class State : std::uint8_t {
    kNoCgroup,
    kInForce,
    kLeftAlone,  // The cgroup differs, but is not to be updated now.
    kUpdating,
    kFailed,  // The last update did not work, and the next waits for its back-off.
  };

  const DesiredCpuset* desired = nullptr;  // In Outcomes::desired.
  State state = State::kNoCgroup;
  std::optional<Pin> actual;
  std::optional<std::uint64_t> memory_limit;  // Read only if its memory is pinned.
  bool was_updated = false;                   // For this pin.
  std::string error;
};

struct InterruptMove {
  int number = 0;
  std::string name;
  CpuSet from;
  CpuSet to;

  // "IRQ 48 eth0-rx-0, from CPUs 0-7 to CPUs 0-1".
  [[nodiscard]] std::string str() const {
    return "IRQ " + std::to_string(number) + (name.empty() ? "" : ' ' + name) + ", from " +
           name_cpus(from) + " to " + name_cpus(to);
  }
  bool operator==(const InterruptMove&) const = default;
};

struct Outcomes {
  std::shared_ptr<const Desired> desired;
  std::vector<CpusetOutcome> cpusets;
  std::vector<InterruptMove> interrupts;  // Those that are not as desired.
  std::vector<Finding> findings;
  // Since the last Outcomes.
  std::uint64_t updates_sent = 0;
  std::uint64_t updates_failed = 0;
};

}  // namespace berth
