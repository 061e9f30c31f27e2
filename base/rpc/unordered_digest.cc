#include "base/rpc/unordered_digest.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <xxhash.h>

#include <algorithm>

namespace berth::rpc {
namespace {

using google::protobuf::io::CodedInputStream;

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };

std::uint64_t mix(std::uint64_t value, std::uint64_t seed) {
  return XXH3_64bits_withSeed(&value, sizeof value, seed);
}

CodedInputStream reader_of(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

std::optional<Digest> digest_varints(std::string_view bytes) {
  std::uint64_t sum = 0;
  for (CodedInputStream input = reader_of(bytes); input.BytesUntilLimit() > 0;) {
    std::uint64_t value = 0;
    if (!input.ReadVarint64(&value)) return std::nullopt;
    sum += mix(value, 0);
  }
  return Digest{.hash = sum};
}

std::optional<Digest> digest_content(std::string_view bytes, std::uint32_t field,
                                     const std::vector<Unordered>& fields) {
  const auto shape = std::ranges::find(fields, field, &Unordered::field);
  if (shape == fields.end()) return Digest{.hash = XXH3_64bits(bytes.data(), bytes.size())};
  return shape->packed ? digest_varints(bytes) : unordered_digest(bytes, shape->inside);
}

}  // namespace

std::optional<Digest> unordered_digest(std::string_view message,
                                       const std::vector<Unordered>& fields) {
  Digest whole;
  for (CodedInputStream input = reader_of(message); input.BytesUntilLimit() > 0;) {
    const std::uint32_t tag = input.ReadTag();
    std::uint64_t value = 0;
    std::uint32_t small = 0;
    switch (tag & 7U) {
      case kVarint:
        if (tag == 0 || !input.ReadVarint64(&value)) return std::nullopt;
        break;
      case kFixed64:
        if (!input.ReadLittleEndian64(&value)) return std::nullopt;
        break;
      case kFixed32:
        if (!input.ReadLittleEndian32(&small)) return std::nullopt;
        value = small;
        break;
      case kLengthDelimited: {
        int size = 0;
        if (!input.ReadVarintSizeAsInt(&size)) return std::nullopt;
        const std::string_view content = message.substr(
            static_cast<std::size_t>(input.CurrentPosition()), static_cast<std::size_t>(size));
        const auto digest =
            input.Skip(size) ? digest_content(content, tag >> 3U, fields) : std::nullopt;
        if (!digest) return std::nullopt;
        value = digest->hash;
        whole.fields += digest->fields;
        break;
      }
      default: return std::nullopt;
    }
    // Mixed before it is added, so that a value cannot move to another field or message unseen.
    whole.hash += mix(value, tag);
    ++whole.entries;
  }
  whole.fields += whole.entries;
  return whole;
}

std::optional<std::vector<std::string_view>> entries_of(std::string_view message, int field) {
  using Wire = google::protobuf::internal::WireFormatLite;
  std::vector<std::string_view> entries;
  for (CodedInputStream input = reader_of(message); input.BytesUntilLimit() > 0;) {
    const std::uint32_t tag = input.ReadTag();
    if (tag != Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&input, tag)) return std::nullopt;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size)) return std::nullopt;
    entries.push_back(message.substr(input.CurrentPosition(), size));
    if (!input.Skip(size)) return std::nullopt;
  }
  return entries;
}

}  // namespace berth::rpc
