#pragma once

#include "protos/podresources.pb.h"  // IWYU pragma: export

namespace berth {

// The kubelet's package is plain "v1", which in this namespace would mean berth.v1.
namespace podresources = ::v1;

}  // namespace berth
