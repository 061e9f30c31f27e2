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

struct Digest {
  std::uint64_t hash = 0;
  std::size_t entries = 0;  // The message's own fields.
  std::size_t fields = 0;   // With those of the unordered messages in it.

  // An empty message is two bytes on the wire, and a hundred once it is parsed.
  [[nodiscard]] bool is_excessive() const { return fields > 2'000'000; }
  bool operator==(const Digest&) const = default;
};

// A hash of a serialised message that ignores the order of its fields. Go servers reorder their
// replies on every call; this tells that nothing else has changed, without parsing or allocating.
// Nothing if the bytes are not a message.
std::optional<Digest> unordered_digest(std::string_view message,
                                       const std::vector<Unordered>& fields);

// The bytes of each entry of a repeated field of messages. Nothing if `message` is not a message.
std::optional<std::vector<std::string_view>> entries_of(std::string_view message, int field);

}  // namespace berth::rpc
