#pragma once

#include "model/allocation.h"
#include "qrm/closest/zone.h"

namespace berth::qrm {

// Moves what the ask gets at this spot from the stock to the grant.
void take_spot(const Machine& machine, const Zone& zone, const Ask& ask, const Spot& spot,
               Stock& stock, Allocation& allocation);

}  // namespace berth::qrm
