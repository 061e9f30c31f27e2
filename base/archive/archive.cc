#include "base/archive/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <ctime>
#include <memory>

#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

using Archive = std::unique_ptr<archive, decltype(&archive_free)>;

absl::Status archive_error(const Archive& source) {
  const char* cause = archive_error_string(source.get());
  return absl::InvalidArgumentError("is not a whole tar or tar.gz archive: " +
                                    printable(cause != nullptr ? cause : "it ends early"));
}

la_ssize_t append_block(archive* /*writer*/, void* bytes, const void* block, std::size_t size) {
  static_cast<std::string*>(bytes)->append(static_cast<const char*>(block), size);
  return static_cast<la_ssize_t>(size);
}

}  // namespace

absl::StatusOr<std::string> pack_archive(const FilesByName& files) {
  std::string bytes;
  const Archive writer(archive_write_new(), archive_free);
  archive_write_set_format_ustar(writer.get());
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  bool written =
      archive_write_open(writer.get(), &bytes, nullptr, append_block, nullptr) == ARCHIVE_OK;
  for (const auto& [name, content] : files) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(content));
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    written =
        written && archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK &&
        archive_write_data(writer.get(), content.data(), content.size()) == std::ssize(content);
  }
  if (!written || archive_write_close(writer.get()) != ARCHIVE_OK)
    return absl::InternalError("libarchive cannot write the archive");
  return bytes;
}

absl::StatusOr<FilesByName> unpack_archive(std::string_view bytes) {
  constexpr int kMostEntries = 1000;
  const Archive reader(archive_read_new(), archive_free);
  archive_read_support_format_tar(reader.get());
  archive_read_support_filter_gzip(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    return archive_error(reader);
  FilesByName files;
  std::size_t room = kMostArchiveBytes;
  for (int entries = 0; entries <= kMostEntries; ++entries) {
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(reader.get(), &entry);
    if (result == ARCHIVE_EOF) return files;
    if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY) return archive_error(reader);
    const auto size = static_cast<std::size_t>(archive_entry_size(entry));
    if (size > room)
      return absl::InvalidArgumentError("unpacks to more than the limit of " +
                                        format_bytes(kMostArchiveBytes));
    room -= size;
    const char* path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || path == nullptr) continue;
    const auto [file, is_new] = files.try_emplace(base_name(path), size, '\0');
    if (!is_new)
      return absl::InvalidArgumentError(
          fmt::format("has two files named {}", excerpt(file->first)));
    if (archive_read_data(reader.get(), file->second.data(), size) != static_cast<la_ssize_t>(size))
      return archive_error(reader);
  }
  return absl::InvalidArgumentError(fmt::format("has more than {} entries", kMostEntries));
}

}  // namespace berth
