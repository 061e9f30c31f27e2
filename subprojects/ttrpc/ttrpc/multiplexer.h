#pragma once

// Several byte streams on one connection. A frame is a channel and a length, each of four bytes
// with the highest first, and then that many bytes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ttrpc {

inline constexpr std::size_t kMaxFrameBytes = std::size_t{16} << 20U;

void append_u32(std::uint32_t value, std::string& bytes);
// `bytes` has at least four.
std::uint32_t read_u32(std::string_view bytes);

void append_frame(std::uint32_t channel, std::string_view payload, std::string& bytes);

class Demultiplexer {
 public:
  struct Frame {
    std::uint32_t channel = 0;
    std::string payload;
  };

  void receive(std::string_view bytes);
  // Nothing until a whole frame has come, and for ever after one that is too large.
  std::optional<Frame> next();
  [[nodiscard]] bool overflowed() const { return overflowed_; }

 private:
  std::string buffer_;
  std::size_t consumed_ = 0;
  bool overflowed_ = false;
};

}  // namespace ttrpc
