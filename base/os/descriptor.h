#pragma once

#include <absl/status/status.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace berth {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) ::close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool valid() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// "subject: what errno says". NOT_FOUND if the thing is not there.
inline absl::Status errno_status(std::string_view subject, int error = errno) {
  const bool absent = error == ENOENT || error == ENOTDIR;
  return {absent ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          std::string(subject) + ": " + std::generic_category().message(error)};
}

}  // namespace berth
