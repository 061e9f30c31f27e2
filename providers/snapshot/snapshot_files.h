#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "base/archive/archive.h"

namespace berth {

// The files of one snapshot, from a folder or an archive.
class SnapshotFiles {
 public:
  // `path` is a folder, an archive, or "-" for an archive on standard input.
  static absl::StatusOr<SnapshotFiles> open(const std::string& path);
  // `name` is for messages.
  SnapshotFiles(std::string name, FilesByName files)
      : folder_(std::move(name) + '/'), unpacked_(std::move(files)) {}

  [[nodiscard]] bool has(const std::string& name) const;
  // As read_text_file() would.
  [[nodiscard]] absl::StatusOr<std::string> text(const std::string& name,
                                                 std::size_t limit = kMostArchiveBytes) const;
  // Only if it is not a folder.
  [[nodiscard]] const FilesByName& unpacked() const { return *unpacked_; }
  [[nodiscard]] std::string path_of(const std::string& name) const { return folder_ + name; }

 private:
  explicit SnapshotFiles(std::string folder) : folder_(std::move(folder)) {}

  std::string folder_;  // With a slash at its end.
  std::optional<FilesByName> unpacked_;
};

// Refuses a folder that holds anything.
absl::Status write_snapshot_folder(const std::string& folder, const FilesByName& files);

}  // namespace berth
