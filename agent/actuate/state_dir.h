#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "base/os/descriptor.h"
#include "model/placement.h"

namespace berth {

// While this file exists, Berth pins nothing.
inline std::string release_marker_path(const std::string& state_dir) {
  return state_dir + "/released";
}

// When it returns, the ledger is on the disk; a crash leaves the old one or the new.
absl::Status write_ledger(const std::string& path, const PlacementReading& ledger);

// What enforcement keeps in state_dir, and the lock that lets one agent on a node enforce. Its
// calls may block on the disk.
class StateDir {
 public:
  explicit StateDir(std::string path) : path_(std::move(path)) {}

  // Takes the lock, or takes it again if its file has been removed. It fails only if another agent
  // has it: a full or read-only disk must not keep containers from their places.
  absl::Status lock(const std::string& kubelet_socket);
  void unlock();

  [[nodiscard]] bool is_released() const;
  [[nodiscard]] absl::Status mark_released() const;
  [[nodiscard]] absl::Status unmark_released() const;
  // Takes the released pods out of the saved ledger, and tells whether there were any. Not for an
  // agent that is enforcing, which has the ledger in memory.
  [[nodiscard]] absl::StatusOr<bool> forget_released_pods() const;

  [[nodiscard]] bool has_ledger() const;
  // Empty if there is none.
  [[nodiscard]] absl::StatusOr<PlacementReading> load_ledger() const;
  // The same, but one that cannot be read is set aside, to be rebuilt from the cgroups.
  [[nodiscard]] PlacementReading load_ledger_or_start_anew() const;
  // Null removes it.
  [[nodiscard]] absl::Status save_ledger(const PlacementReading* ledger) const;

 private:
  std::string path_;
  Descriptor node_lock_;
  Descriptor ledger_lock_;
};

}  // namespace berth
