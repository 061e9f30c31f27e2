#pragma once

#include "model/placement.h"
#include "protos/cri.pb.h"

namespace berth {

// Takes from a verbose status what its OCI spec says, which includes what a plugin set at creation.
// That is outside CRI's contract, so `spec` is as it was if it cannot be read. The status holds the
// container's environment: never log or keep it.
void read_oci_spec(const runtime::v1::ContainerStatusResponse& status, RuntimeSpec& spec);

}  // namespace berth
