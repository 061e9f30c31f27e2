#pragma once

#include "base/rpc/server.h"

namespace berth::rpc {

// Adds server reflection, v1 and v1alpha, for those of the services in `methods` whose protos are
// linked in. gRPC's own needs a synchronous server with a thread for each client.
void add_reflection(Handlers& handlers);

}  // namespace berth::rpc
