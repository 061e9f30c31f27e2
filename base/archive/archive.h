#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <string_view>

#include "base/units.h"

namespace berth {

using FilesByName = std::map<std::string, std::string>;

inline constexpr std::size_t kMostArchiveBytes = 256 * kMiB;  // Packed, and also unpacked.

// A tar archive, compressed with gzip.
absl::StatusOr<std::string> pack_archive(const FilesByName& files);

// The regular files of a tar archive, compressed with gzip or not, by their names without folders.
// Fails if two have one name.
absl::StatusOr<FilesByName> unpack_archive(std::string_view bytes);

}  // namespace berth
