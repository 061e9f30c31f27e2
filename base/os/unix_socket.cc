#include "base/os/unix_socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/status.h"

namespace berth {

namespace {

absl::StatusOr<sockaddr_un> address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) {
    return absl::InvalidArgumentError(fmt::format("{}: a socket's path may have {} bytes at most",
                                                  path, sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

absl::Status in_use(const std::string& path) {
  return absl::AlreadyExistsError(path + ": in use by another agent or server that is running");
}

}  // namespace

absl::StatusOr<Descriptor> listen_on(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, address_of(path));
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Nobody can connect before listen(), so the mode is set in time.
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::chmod(path.c_str(), 0660) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    return errno_status("cannot listen on " + path);
  return socket;
}

absl::StatusOr<Descriptor> connect_socket(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, address_of(path));
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  if (errno == EAGAIN) return absl::ResourceExhaustedError(path + ": its listener's queue is full");
  if (errno == ECONNREFUSED) return absl::NotFoundError(path + ": nothing listens there");
  return errno_status(path);
}

absl::Status probe_socket(const std::string& path) {
  const absl::Status status = connect_socket(path).status();
  return absl::IsResourceExhausted(status) ? absl::OkStatus() : status;
}

std::string lock_path_of(const std::string& path) {
  return fmt::format("{}/.{}.lock", parent_of(path), base_name(path));
}

absl::StatusOr<Descriptor> lock_beside(const std::string& path) {
  const std::string lock_path = lock_path_of(path);
  Descriptor lock(::open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock.valid()) return errno_status(lock_path);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  return errno == EWOULDBLOCK ? in_use(path) : errno_status(lock_path);
}

absl::StatusOr<Descriptor> claim_socket_path(const std::string& path) {
  RETURN_IF_ERROR(make_directories(parent_of(path)));
  // Connect before locking, so that no lock file is left in the directory of, say, the kubelet.
  absl::Status listener = probe_socket(path);
  if (listener.ok()) return in_use(path);
  if (!absl::IsNotFound(listener)) return listener;
  if (const auto file = identify(path); file.ok() && !S_ISSOCK(file->mode)) {
    return absl::AlreadyExistsError(path + ": exists and is not a socket");
  }
  ASSIGN_OR_RETURN(Descriptor lock, lock_beside(path));
  RETURN_IF_ERROR(remove_file(path));
  return lock;
}

absl::Status remove_stale_socket(const std::string& path) {
  if (!exists(path) && !exists(lock_path_of(path))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Descriptor claim, claim_socket_path(path));
  return remove_file(lock_path_of(path));
}

bool same_place(const std::string& a, const std::string& b) {
  const auto first = identify(a);
  const auto second = identify(b);
  if (first.ok() && second.ok())
    return first->device == second->device && first->inode == second->inode;
  return base_name(a) == base_name(b) && parent_of(a) != a &&
         same_place(parent_of(a), parent_of(b));
}

absl::StatusOr<Endpoint> first_endpoint(const std::vector<std::string>& paths) {
  absl::Status failure =
      absl::NotFoundError(fmt::format("no socket at {}", fmt::join(paths, ", ")));
  for (const std::string& path : paths) {
    const auto identity = identify(path);
    if (identity.ok()) return Endpoint{.path = path, .identity = *identity};
    // A denied permission explains more than the absence of the other paths.
    if (!absl::IsNotFound(identity.status())) failure = identity.status();
  }
  return failure;
}

}  // namespace berth
