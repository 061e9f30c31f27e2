#include "ttrpc/multiplexer.h"

#include <utility>

namespace ttrpc {

void append_u32(std::uint32_t value, std::string& bytes) {
  for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(value >> shift);
}

std::uint32_t read_u32(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes.substr(0, 4))
    value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

void append_frame(std::uint32_t channel, std::string_view payload, std::string& bytes) {
  append_u32(channel, bytes);
  append_u32(static_cast<std::uint32_t>(payload.size()), bytes);
  bytes += payload;
}

void Demultiplexer::receive(std::string_view bytes) {
  if (overflowed_) return;
  // Into a new string, so that one large frame does not keep its memory.
  if (consumed_ > 0) std::string(buffer_, std::exchange(consumed_, 0)).swap(buffer_);
  buffer_ += bytes;
}

std::optional<Demultiplexer::Frame> Demultiplexer::next() {
  constexpr std::size_t kHeaderBytes = 8;
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  if (rest.size() < kHeaderBytes) return std::nullopt;
  const std::size_t length = read_u32(rest.substr(4));
  overflowed_ = length > kMaxFrameBytes;
  if (overflowed_ || rest.size() < kHeaderBytes + length) return std::nullopt;
  consumed_ += kHeaderBytes + length;
  return Frame{.channel = read_u32(rest),
               .payload = std::string(rest.substr(kHeaderBytes, length))};
}

}  // namespace ttrpc
