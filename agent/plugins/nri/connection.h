#pragma once

// One connection to the runtime's NRI socket. Berth never calls UpdateContainers on it, since that
// can deadlock the runtime.

#include <absl/status/status.h>

#include <functional>
#include <stop_token>
#include <string>

#include "agent/allocate/events.h"

namespace berth {

// Connects, and turns the runtime's calls into the Allocator's events, until the connection fails
// or is stopped. Returns why it has ended.
absl::Status serve_nri(const std::string& socket, const allocate::PostEvent& post,
                       const std::stop_token& stop);

}  // namespace berth
