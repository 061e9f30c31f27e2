#pragma once

#include <absl/status/statusor.h>
#include <nlohmann/json.hpp>

#include <functional>
#include <string_view>

namespace berth {

// Refuses what is over 64 deep, since copying, comparing and printing recurse, and what has over
// five million values. It skips comments. The error may quote the text.
absl::StatusOr<nlohmann::json> parse_bounded_json(std::string_view text);

// The same for an object with a long list of objects under `key`. Each is handed over once it is
// parsed, and is left out of the result, so that only one is in memory at a time.
absl::StatusOr<nlohmann::json> parse_bounded_list(std::string_view text, std::string_view key,
                                                  const std::function<void(nlohmann::json)>& take);

}  // namespace berth
