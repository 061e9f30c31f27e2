#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/units.h"

namespace berth {

inline constexpr std::size_t kDefaultFileLimit = 16 * kMiB;

// Refuses anything but a regular file, so a pipe cannot block the caller.
absl::StatusOr<std::string> read_file(const std::string& path,
                                      std::size_t limit = kDefaultFileLimit);

// For files that people edit: gives UTF-8 with no byte-order mark and Unix line ends. `name` is for
// messages.
absl::StatusOr<std::string> clean_text(std::string_view rest, const std::string& name);
absl::StatusOr<std::string> read_text_file(const std::string& path,
                                           std::size_t limit = kDefaultFileLimit);

// These two are for what may be a pipe, so they can block. An empty path is standard input.
absl::StatusOr<std::string> read_stream(const std::string& path, std::size_t limit);
absl::StatusOr<std::string> read_text_stream(const std::string& path);

// A sysfs or procfs value without its line end; nothing if it cannot be read.
std::optional<std::string> read_attribute(const std::string& path);

template <typename Integer>
std::optional<Integer> read_number(const std::string& path, int base = 10) {
  const auto text = read_attribute(path);
  return text ? parse_number<Integer>(*text, base) : std::nullopt;
}

template <typename Set>
std::optional<Set> read_id_set(const std::string& path) {
  const auto text = read_attribute(path);
  if (!text) return std::nullopt;
  auto set = Set::parse(*text);
  return set.ok() ? std::optional(*std::move(set)) : std::nullopt;
}

enum class Durability : std::uint8_t { kCached, kSynced };
enum class Readers : std::uint8_t { kByUmask, kAnyone };

// Readers see the old content or the new, never a part. Makes the directory if needed.
absl::Status write_file(const std::string& path, std::string_view content,
                        Durability durability = Durability::kCached,
                        Readers readers = Readers::kByUmask);
// A file that is not there is no failure.
absl::Status remove_file(const std::string& path);
absl::Status make_directories(const std::string& path);
void remove_tree(const std::string& path);

// Sorted names; empty if the directory cannot be read.
std::vector<std::string> list_directory(const std::string& path);
// Empty if the path is not a symbolic link.
std::string read_link(const std::string& path);
std::string parent_of(const std::string& path);
std::string base_name(const std::string& path);

// Differs whenever a file is replaced or written.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  WallTime modified;
  unsigned owner = 0;
  unsigned mode = 0;
  bool operator==(const FileIdentity&) const = default;
};

// Follows symbolic links.
absl::StatusOr<FileIdentity> identify(const std::string& path);
bool exists(const std::string& path);
bool is_directory(const std::string& path);

}  // namespace berth
