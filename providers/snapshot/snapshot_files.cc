#include "providers/snapshot/snapshot_files.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "base/status.h"
#include "providers/snapshot/snapshot.h"

namespace berth {

absl::StatusOr<SnapshotFiles> SnapshotFiles::open(const std::string& path) {
  const bool piped = path == "-";
  if (!piped && is_directory(path)) return SnapshotFiles(path.ends_with('/') ? path : path + '/');
  if (!piped && !exists(path))
    return absl::NotFoundError(path + ": no such snapshot folder or archive");
  const std::string name = piped ? "standard input" : path;
  ASSIGN_OR_RETURN(const std::string bytes, read_stream(piped ? "" : path, kMostArchiveBytes));
  auto files = unpack_archive(bytes);
  RETURN_IF_ERROR(with_context(files.status(), name));
  return SnapshotFiles(name, *std::move(files));
}

bool SnapshotFiles::has(const std::string& name) const {
  return unpacked_ ? unpacked_->contains(name) : exists(path_of(name));
}

absl::StatusOr<std::string> SnapshotFiles::text(const std::string& name, std::size_t limit) const {
  if (!unpacked_) return read_text_file(path_of(name), limit);
  if (!has(name)) return absl::NotFoundError(path_of(name) + ": is not in the archive");
  const std::string& bytes = unpacked_->at(name);
  if (bytes.size() > limit)
    return absl::InvalidArgumentError(
        fmt::format("{}: larger than the limit of {}", path_of(name), format_bytes(limit)));
  return clean_text(bytes, path_of(name));
}

absl::Status write_snapshot_folder(const std::string& folder, const FilesByName& files) {
  if (!list_directory(folder).empty())
    return absl::AlreadyExistsError(folder + ": is not empty; name a new folder");
  // The topology goes last, so that a snapshot cut short by a full disk does not open.
  for (const bool is_last : {false, true}) {
    for (const auto& [name, content] : files) {
      if ((name == kTopologyFile) != is_last) continue;
      RETURN_IF_ERROR(write_file(fmt::format("{}/{}", folder, name), content));
    }
  }
  return absl::OkStatus();
}

}  // namespace berth
