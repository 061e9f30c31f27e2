#include "agent/history/kept_snapshots.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/os/files.h"
#include "base/status.h"

namespace berth::history {

std::string snapshot_folder(const std::string& state_dir) {
  return state_dir + "/history-snapshots";
}

absl::StatusOr<std::string> keep_snapshot(const std::string& state_dir, WallTime time,
                                          const std::string& archive) {
  std::string name = format_exact_time(time) + ".tar.gz";
  // tar and scp would take what comes before a colon for a host.
  std::erase(name, ':');
  RETURN_IF_ERROR(write_file(snapshot_folder(state_dir) + '/' + name, archive));
  return name;
}

void prune_snapshots(const std::string& state_dir, const Limits& limits, WallTime now) {
  constexpr int kMostSnapshots = 50;
  const std::string folder = snapshot_folder(state_dir);
  std::vector<std::string> newest_first = list_directory(folder);
  std::ranges::reverse(newest_first);
  int count = 0;
  std::uint64_t bytes = 0;
  for (const std::string& name : newest_first) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const FileIdentity file = identify(path).value_or(FileIdentity());
    bytes += file.size;
    if (++count > kMostSnapshots || bytes > limits.max_bytes ||
        now - file.modified > limits.max_age)
      remove_file(path).IgnoreError();
  }
}

}  // namespace berth::history
