#pragma once

// Reads requests and limits, with the API server's validation.

#include "agent/plan/manifest/fields.h"
#include "model/workload.h"

namespace berth {

// Quantities by resource, as in a pod's overhead.
Resources read_amounts(const Fields& mapping);

// `resources` is the mapping that has "limits" and "requests".
void read_container_resources(const Fields& resources, ContainerSpec& container);
// Reads spec.resources, and holds it against the containers that `pod` already has.
void read_pod_level_resources(const Fields& resources, PodSpec& pod);

}  // namespace berth
