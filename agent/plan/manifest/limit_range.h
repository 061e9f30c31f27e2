#pragma once

#include "agent/plan/manifest/objects.h"
#include "model/workload.h"

namespace berth {

// Fills in a LimitRange's defaults, and records at the pod's `spec` what it would be refused for.
void apply_limit_range(const Object& range, const Fields& spec, PodSpec& pod);

}  // namespace berth
