#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "base/os/child.h"
#include "base/os/host_root.h"
#include "model/kernel.h"

namespace berth {

struct NvmlOptions {
  std::string program;  // The berth binary, whose hidden nvml-query command is the child.
  std::string library;  // Empty to search the usual places.
  Duration timeout{};
  std::stop_token stop;  // A stop request kills the child early.
};

// Asks NVML through a child that exits at once. An open handle would block GPU resets and driver
// upgrades, and a call into a hung driver cannot be interrupted.
class NvmlProvider {
 public:
  explicit NvmlProvider(HostRoot root) : root_(std::move(root)) {}

  // `expected` are the PCI addresses of the NVIDIA GPUs that are known otherwise.
  absl::StatusOr<GpuReading> read(const NvmlOptions& options,
                                  const std::vector<std::string>& expected);

 private:
  HostRoot root_;
  std::unique_ptr<Child> child_;  // Outlives a read only if it could not be killed.
};

}  // namespace berth
