#pragma once

// The snapshots that the history names: archives in a folder of state_dir.

#include <absl/status/statusor.h>

#include <string>

#include "base/units.h"

namespace berth::history {

struct Limits {
  Duration max_age{};
  std::uint64_t max_bytes = 0;
};

std::string snapshot_folder(const std::string& state_dir);

// Returns the file's name.
absl::StatusOr<std::string> keep_snapshot(const std::string& state_dir, WallTime time,
                                          const std::string& archive);
// Removes the oldest, until those that are left are within the limits.
void prune_snapshots(const std::string& state_dir, const Limits& limits, WallTime now);

}  // namespace berth::history
