#pragma once

#include <absl/status/statusor.h>

#include <unordered_map>
#include <vector>

#include "base/rpc/parse_lenient.h"
#include "base/rpc/unordered_digest.h"

namespace berth::rpc {

// Keeps the converted entries of a list, so that the next list costs only its new and changed
// entries. The list must be a message whose field 1 is `repeated Message`.
template <typename Message, typename Value>
class EntryCache {
 public:
  // `convert` makes a Value of a Message. The pointers are valid until the next call.
  template <typename Convert>
  absl::StatusOr<std::vector<const Value*>> parse(std::string_view list, const Convert& convert) {
    const auto malformed = [] { return absl::DataLossError("the reply is malformed"); };
    const auto entries = entries_of(list, 1);
    if (!entries) return malformed();
    auto before = std::exchange(by_hash_, {});
    by_hash_.reserve(entries->size());
    std::vector<const Value*> values;
    values.reserve(entries->size());
    for (const std::string_view bytes : *entries) {
      const auto digest = unordered_digest(bytes, {});
      if (!digest) return malformed();
      auto known = by_hash_.insert(before.extract(digest->hash)).position;
      if (known == by_hash_.end()) {
        Message message;
        if (!parse_lenient(std::string(bytes), message)) return malformed();
        known = by_hash_.emplace(digest->hash, convert(message)).first;
      }
      values.push_back(&known->second);
    }
    return values;
  }

  // For when `convert` is to change.
  void clear() { by_hash_.clear(); }

 private:
  std::unordered_map<std::uint64_t, Value> by_hash_;
};

}  // namespace berth::rpc
