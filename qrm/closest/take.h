#pragma once

#include "model/grant.h"
#include "qrm/closest/zone.h"

namespace berth::qrm {

// Moves what the ask gets at this spot from the stock to the grant.
void take_spot(const Machine& machine, const Zone& zone, const Ask& ask, const Spot& spot,
               Stock& stock, Grant& grant);

}  // namespace berth::qrm
