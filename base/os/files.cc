#include "base/os/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/os/descriptor.h"
#include "base/status.h"

namespace berth {

namespace fs = std::filesystem;

namespace {

constexpr int kReadFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

absl::Status too_large(const std::string& name, std::size_t limit) {
  return absl::InvalidArgumentError(
      fmt::format("{}: larger than the limit of {}", name, format_bytes(limit)));
}

absl::StatusOr<std::string> read_to_end(int file, const std::string& name, std::size_t limit,
                                        std::size_t expected_size = 0) {
  if (expected_size > limit) return too_large(name, limit);
  std::string content;
  content.reserve(expected_size);
  std::array<char, 16 * kKiB> buffer;  // NOLINT(*-member-init): read() fills it.
  while (true) {
    const ssize_t count = ::read(file, buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return errno_status(name);
    content.append(buffer.data(), static_cast<std::size_t>(count));
    if (content.size() > limit) return too_large(name, limit);
  }
}

}  // namespace

absl::StatusOr<std::string> clean_text(std::string_view rest, const std::string& name) {
  if (rest.starts_with("\xff\xfe") || rest.starts_with("\xfe\xff") ||
      rest.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(name + ": is UTF-16 or binary; save it as UTF-8");
  }
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  if (rest.find('\r') == std::string_view::npos) return std::string(rest);
  std::string text;
  text.reserve(rest.size());
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest.substr(i).starts_with("\r\n")) continue;
    text += rest[i] == '\r' ? '\n' : rest[i];
  }
  return text;
}

absl::StatusOr<std::string> read_file(const std::string& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), kReadFlags));
  struct stat facts{};
  if (!file.valid() || ::fstat(file.get(), &facts) != 0) return errno_status(path);
  if (!S_ISREG(facts.st_mode)) return absl::InvalidArgumentError(path + ": not a regular file");
  return read_to_end(file.get(), path, limit, static_cast<std::size_t>(facts.st_size));
}

absl::StatusOr<std::string> read_text_file(const std::string& path, std::size_t limit) {
  ASSIGN_OR_RETURN(const std::string raw, read_file(path, limit));
  return clean_text(raw, path);
}

absl::StatusOr<std::string> read_stream(const std::string& path, std::size_t limit) {
  const std::string name = path.empty() ? "standard input" : path;
  const Descriptor file(path.empty() ? ::dup(STDIN_FILENO)
                                     : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file.valid()) return errno_status(name);
  return read_to_end(file.get(), name, limit);
}

absl::StatusOr<std::string> read_text_stream(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string raw, read_stream(path, kDefaultFileLimit));
  return clean_text(raw, path.empty() ? "standard input" : path);
}

std::optional<std::string> read_attribute(const std::string& path) {
  // Hundreds of attributes are read every few seconds. The kernel returns a short one in a single
  // read, so this takes three system calls instead of five.
  const Descriptor file(::open(path.c_str(), kReadFlags));
  if (!file.valid()) return std::nullopt;
  std::array<char, 4 * kKiB> buffer;  // NOLINT(*-member-init): read() fills it.
  const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
  if (count < 0) return std::nullopt;
  if (count < std::ssize(buffer))
    return std::string(trim({buffer.data(), static_cast<std::size_t>(count)}));
  const auto content = read_file(path, kMiB);
  return content.ok() ? std::optional(std::string(trim(*content))) : std::nullopt;
}

absl::Status write_file(const std::string& path, std::string_view content, Durability durability,
                        Readers readers) {
  RETURN_IF_ERROR(make_directories(parent_of(path)));
  const std::string temporary = fmt::format("{}/.{}.new", parent_of(path), base_name(path));
  const Descriptor file(
      ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644));
  bool written = file.valid() && (readers == Readers::kByUmask || ::fchmod(file.get(), 0644) == 0);
  while (written && !content.empty()) {
    const ssize_t count = ::write(file.get(), content.data(), content.size());
    written = count > 0;
    if (written) content.remove_prefix(static_cast<std::size_t>(count));
  }
  const bool synced = durability == Durability::kSynced;
  if (written && (!synced || ::fdatasync(file.get()) == 0) &&
      ::rename(temporary.c_str(), path.c_str()) == 0) {
    if (!synced) return absl::OkStatus();
    const Descriptor directory(::open(parent_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return ::fsync(directory.get()) == 0 ? absl::OkStatus() : errno_status(parent_of(path));
  }
  const int error = errno;
  ::unlink(temporary.c_str());
  return errno_status(path, error);
}

absl::Status remove_file(const std::string& path) {
  return ::unlink(path.c_str()) == 0 || errno == ENOENT ? absl::OkStatus() : errno_status(path);
}

absl::Status make_directories(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? errno_status("cannot create " + path, error.value()) : absl::OkStatus();
}

void remove_tree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string read_link(const std::string& path) {
  std::error_code ignored;
  return fs::read_symlink(path, ignored);
}

std::string parent_of(const std::string& path) {
  const fs::path parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

std::string base_name(const std::string& path) { return fs::path(path).filename(); }

absl::StatusOr<FileIdentity> identify(const std::string& path) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) return errno_status(path);
  return FileIdentity{
      .device = facts.st_dev,
      .inode = facts.st_ino,
      .size = facts.st_size,
      .modified = WallTime(std::chrono::seconds(facts.st_mtim.tv_sec) +
                           std::chrono::nanoseconds(facts.st_mtim.tv_nsec)),
      .owner = facts.st_uid,
      .mode = facts.st_mode,
  };
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_directory(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace berth
