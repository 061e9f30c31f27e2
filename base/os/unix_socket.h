#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/os/descriptor.h"
#include "base/os/files.h"

namespace berth {

// A socket of mode 0660 that does not block.
absl::StatusOr<Descriptor> listen_on(const std::string& path);

// A socket that does not block. It fails as probe_socket() does.
absl::StatusOr<Descriptor> connect_socket(const std::string& path);

// Locks a path for as long as the result lives. ALREADY_EXISTS if another process has the lock.
absl::StatusOr<Descriptor> lock_beside(const std::string& path);
std::string lock_path_of(const std::string& path);

// Connects and hangs up. NOT_FOUND means that nothing listens there, be the file absent or
// stale; other failures, such as a denied permission, name their cause.
absl::Status probe_socket(const std::string& path);

// Takes the right to serve on a path, for as long as the result lives. It clears a stale socket,
// but refuses a live one, another kind of file, and a path that another process has claimed.
absl::StatusOr<Descriptor> claim_socket_path(const std::string& path);

// Removes the socket and its lock, unless they are in use.
absl::Status remove_stale_socket(const std::string& path);

// Whether two paths name one file, or would if it existed, through links and bind mounts too.
bool same_place(const std::string& a, const std::string& b);

struct Endpoint {
  std::string path;
  FileIdentity identity;
  bool operator==(const Endpoint&) const = default;
};

// The first of the paths that exists.
absl::StatusOr<Endpoint> first_endpoint(const std::vector<std::string>& paths);

}  // namespace berth
