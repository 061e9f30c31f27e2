#pragma once

#include <absl/status/statusor.h>

#include "base/os/host_root.h"
#include "model/kernel.h"

namespace berth {

// What DRM's sysfs and /proc/driver/nvidia say. It opens no GPU, but blocks if a driver hangs.
absl::StatusOr<GpuReading> read_gpu_drivers(const HostRoot& root);

}  // namespace berth
