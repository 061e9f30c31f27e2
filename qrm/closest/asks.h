#pragma once

#include <vector>

#include "qrm/closest/zone.h"
#include "qrm/policy.h"

namespace berth::qrm {

// Splits a container's request into its groups, hardest to place first, and then what is left.
// `cpus` is 0 for a container on a shared pool.
MaybeRefusal make_asks(const ContainerSpec& container, const Treatment& treatment, int cpus,
                       const MemoryAmounts& memory, Admission& admission,
                       std::vector<GroupRequest>& asks);

}  // namespace berth::qrm
