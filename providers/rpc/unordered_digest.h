#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace berth::rpc {

// A length-delimited field whose content has no set order. Any other is taken as plain bytes.
struct Unordered {
  std::uint32_t field = 0;
  std::vector<Unordered> inside;  // Of a message.
  bool packed = false;            // Varints, not a message.
};

// A hash of a serialised message that ignores the order of its fields. Go servers reorder their
// replies on every call; this tells that nothing else has changed, without parsing or allocating.
// Nothing if the bytes are not a message.
std::optional<std::uint64_t> unordered_digest(std::string_view message,
                                              const std::vector<Unordered>& fields);

}  // namespace berth::rpc
