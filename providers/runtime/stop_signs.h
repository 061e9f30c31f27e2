#pragma once

// What the kernel and the runtime give away of a container that is being stopped. CRI itself says
// RUNNING until the container has exited.

#include <set>
#include <stop_token>
#include <string>

#include "base/os/host_root.h"
#include "model/runtime.h"

namespace berth {

// The ids of the running containers whose first process has a SIGTERM or SIGKILL that it has not
// taken yet. It needs the host's processes in view. A signal that was handled or ignored leaves no
// trace.
std::set<std::string> find_signalled_containers(const HostRoot& root,
                                                const RuntimeReading& listing);

// The ids of the running containers whose lock CRI-O holds, as it does throughout a stop. It sends
// each an update that has no resources: that changes nothing, but waits for the lock. It blocks for
// up to a second.
std::set<std::string> find_locked_containers(const RuntimeReading& listing,
                                             const std::stop_token& stop);

}  // namespace berth
