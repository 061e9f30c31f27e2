#pragma once

#include "model/readings.h"

namespace berth {

// The hardware's topology with what the drivers and NVML know of its GPUs. NVML takes precedence.
Topology with_gpus(const Readings& readings);

}  // namespace berth
