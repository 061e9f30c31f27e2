#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "base/http/server.h"
#include "base/units.h"

namespace berth {

// One GET of plain HTTP, on a new connection to a Unix socket. It blocks until the deadline at
// most.
absl::StatusOr<HttpReply> http_get(const std::string& socket, const std::string& target,
                                   TimePoint deadline, std::size_t max_reply_bytes);

}  // namespace berth
