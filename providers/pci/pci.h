#pragma once

#include <absl/status/statusor.h>

#include <set>
#include <string>

#include "base/os/host_root.h"
#include "model/kernel.h"
#include "model/topology.h"

namespace berth {

// Reads the links of the `assigned` devices, and the interrupts that are aimed at `exclusive`.
absl::StatusOr<PciReading> read_pci(const HostRoot& root, const Topology& topology,
                                    const std::set<std::string>& assigned, const CpuSet& exclusive);

}  // namespace berth
