#pragma once

// What a pod's spec says and the runtime does not pass on. The API source tells it. Without that,
// it is worked out from the signs that the node has.

#include "agent/allocate/container_request.h"
#include "agent/allocate/ledger.h"

namespace berth::allocate {

// Adds whether the pod has pod-level resources, and the container's place in the pod.
void add_pod_spec(const Readings& readings, const Ledger& ledger, ContainerRequest& request);

// Whether the container's own numbers show that its pod has pod-level resources. `containers` is
// how many the pod runs.
bool shows_pod_resources(const ContainerRequest& request, std::size_t containers);

}  // namespace berth::allocate
