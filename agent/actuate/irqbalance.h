#pragma once

// A running irqbalance's socket. It would undo any mask that Berth writes, so it is told what to
// keep off.

#include <absl/status/statusor.h>

#include <set>
#include <string>

#include "base/os/host_root.h"
#include "model/id_set.h"

namespace berth {

// What it is told replaces what it is configured with.
struct IrqbalanceBans {
  CpuSet cpus;
  std::set<int> interrupts;
  bool operator==(const IrqbalanceBans&) const = default;
};

// Empty if none runs. The name changes with each start.
std::string find_irqbalance(const HostRoot& root);

// From its answer to `setup`.
absl::StatusOr<IrqbalanceBans> parse_irqbalance_setup(std::string_view answer);

// These block for a second at most. With no CPUs, it goes back to those of its own config.
absl::StatusOr<IrqbalanceBans> ask_irqbalance(const std::string& socket);
absl::Status ban_cpus(const std::string& socket, const CpuSet& cpus);
absl::Status ban_interrupts(const std::string& socket, const std::set<int>& interrupts);

}  // namespace berth
