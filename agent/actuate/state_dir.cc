#include "agent/actuate/state_dir.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/os/log.h"
#include "base/os/unix_socket.h"
#include "base/status.h"
#include "providers/ledger/ledger.h"

namespace berth {
namespace {

// A lock on a file that has been removed or replaced keeps nobody out.
bool is_still_at(const Descriptor& lock, const std::string& path) {
  struct stat held{};
  const auto file = identify(path);
  return lock.valid() && ::fstat(lock.get(), &held) == 0 && file.ok() &&
         file->inode == held.st_ino && file->device == held.st_dev;
}

Descriptor open_directory(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

absl::Status write_ledger(const std::string& path, const PlacementReading& ledger) {
  ASSIGN_OR_RETURN(const std::string content, serialise_ledger(ledger));
  return write_file(path, content, Durability::kSynced);
}

absl::Status StateDir::lock(const std::string& kubelet_socket) {
  // state_dir can be removed, or differ between two agents. The directory of the kubelet's socket
  // is the same for all, and only root can open it. An advisory lock there does not affect the
  // kubelet, and works on a read-only mount.
  if (const std::string directory = parent_of(kubelet_socket);
      !is_still_at(node_lock_, directory)) {
    node_lock_ = open_directory(directory);
    if (node_lock_.valid() && ::flock(node_lock_.get(), LOCK_EX | LOCK_NB) != 0) {
      const bool is_taken = errno == EWOULDBLOCK;
      node_lock_ = {};
      if (is_taken)
        return absl::AlreadyExistsError("another agent is enforcing on this node, and has locked " +
                                        directory);
    }
  }
  // The first release takes only this lock, and may still be running during an upgrade.
  if (is_still_at(ledger_lock_, lock_path_of(ledger_path(path_)))) return absl::OkStatus();
  make_directories(path_).IgnoreError();
  auto lock = lock_beside(ledger_path(path_));
  if (absl::IsAlreadyExists(lock.status())) {
    unlock();
    return lock.status();
  }
  if (lock.ok()) ledger_lock_ = *std::move(lock);
  return absl::OkStatus();
}

void StateDir::unlock() {
  ledger_lock_ = {};
  node_lock_ = {};
}

bool StateDir::is_released() const { return exists(release_marker_path(path_)); }

// Not by write_file(): the marker counts even if it is empty, which needs no space on a full disk.
absl::Status StateDir::mark_released() const {
  constexpr std::string_view kText =
      "Written by berth release --all. Run berth resume to let Berth pin containers again.\n";
  const std::string path = release_marker_path(path_);
  RETURN_IF_ERROR(make_directories(path_));
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644));
  if (!file.valid()) return errno_status(path);
  [[maybe_unused]] const ssize_t written = ::write(file.get(), kText.data(), kText.size());
  return ::fsync(open_directory(path_).get()) == 0 ? absl::OkStatus() : errno_status(path_);
}

absl::Status StateDir::unmark_released() const {
  return is_released() ? remove_file(release_marker_path(path_)) : absl::OkStatus();
}

absl::StatusOr<bool> StateDir::forget_released_pods() const {
  // A damaged ledger is rebuilt without them.
  if (load_ledger().value_or(PlacementReading()).released_pods.empty()) return false;
  Descriptor lock;
  if (!ledger_lock_.valid()) {
    ASSIGN_OR_RETURN(lock, lock_beside(ledger_path(path_)));
  }
  ASSIGN_OR_RETURN(PlacementReading ledger, load_ledger());
  ledger.released_pods.clear();
  RETURN_IF_ERROR(save_ledger(ledger.placements.empty() ? nullptr : &ledger));
  return true;
}

bool StateDir::has_ledger() const { return exists(ledger_path(path_)); }

absl::StatusOr<PlacementReading> StateDir::load_ledger() const {
  auto ledger = read_ledger(ledger_path(path_));
  return absl::IsNotFound(ledger.status()) ? PlacementReading() : std::move(ledger);
}

PlacementReading StateDir::load_ledger_or_start_anew() const {
  auto ledger = load_ledger();
  if (ledger.ok()) return *std::move(ledger);
  const bool kept =
      std::rename(ledger_path(path_).c_str(), damaged_ledger_path(path_).c_str()) == 0;
  log::warning(fmt::format("{}; {}rebuilding it from the runtime and the cgroups",
                           message_of(ledger.status()),
                           kept ? "set aside as ledger.damaged, and " : ""));
  return {};
}

absl::Status StateDir::save_ledger(const PlacementReading* ledger) const {
  if (ledger != nullptr) return write_ledger(ledger_path(path_), *ledger);
  // A read-only file system refuses even to remove a file that it does not have.
  return has_ledger() ? remove_file(ledger_path(path_)) : absl::OkStatus();
}

}  // namespace berth
