#pragma once

#include "model/allocation.h"
#include "qrm/closest/zone.h"

namespace berth::qrm {

// Allocates `ask` at `spot`: moves its CPUs, memory and devices from `stock` to `allocation`.
void take_candidate(const Machine& machine, const Zone& zone, const GroupRequest& ask,
                    const Candidate& spot, FreeResources& free_resources, Allocation& allocation);

}  // namespace berth::qrm
