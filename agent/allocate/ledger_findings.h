#pragma once

#include "agent/allocate/ledger.h"

namespace berth::allocate {

// What is wrong with the placements that the ledger has.
std::vector<Finding> findings_of(const Ledger& ledger);

}  // namespace berth::allocate
