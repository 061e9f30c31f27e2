#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "model/kernel.h"

namespace berth {

// Loads NVML into this process, so call it only in the short-lived child. It takes the first of
// `libraries` that loads. Of the `expected` PCI addresses, those that NVML has lost are reported
// as unhealthy.
absl::StatusOr<GpuReading> query_nvml(const std::vector<std::string>& libraries,
                                      const std::vector<std::string>& expected);

}  // namespace berth
