#pragma once

#include <absl/status/statusor.h>
#include <nlohmann/json.hpp>

#include <string_view>

namespace berth {

// Refuses what is over 64 deep, since copying, comparing and printing recurse, and what has over
// five million values. It skips comments. The error may quote the text.
absl::StatusOr<nlohmann::json> parse_bounded_json(std::string_view text);

}  // namespace berth
