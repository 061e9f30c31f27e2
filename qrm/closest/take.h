#pragma once

#include "model/allocation.h"
#include "qrm/closest/zone.h"

namespace berth::qrm {

// Allocates `ask` at `spot`: moves its CPUs, memory and devices from `stock` to `allocation`.
void take_spot(const Machine& machine, const Zone& zone, const Ask& ask, const Spot& spot,
               Stock& stock, Allocation& allocation);

}  // namespace berth::qrm
