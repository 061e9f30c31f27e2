#pragma once

// Splitting and cleaning text. Abseil has most of this, but Debian builds it with a string_view
// of its own that does not convert to the standard one.

#include <absl/status/statusor.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

// Removes white space and NULs from both ends.
std::string_view trim(std::string_view text);
// Keeps empty parts, so "" gives one.
std::vector<std::string_view> split(std::string_view text, char separator);
// Splits at runs of white space.
std::vector<std::string_view> words(std::string_view text);
std::string lower_case(std::string_view text);

// Replaces control characters and invalid UTF-8 with '?', so the text cannot drive a terminal,
// forge a log line or break a protobuf string.
std::string printable(std::string_view text);
// A printable start of outside text, short enough to quote in a message.
std::string excerpt(std::string_view text);
// "a, b, c and 7 more": keeps messages short on large nodes.
std::string name_some(const std::vector<std::string>& names);
// "1 CPU", "2 CPUs".
std::string count_of(std::size_t count, std::string_view noun);

// As YAML and Go write them: true, yes, on, t, 1, and their opposites, in any case.
absl::StatusOr<bool> parse_bool(std::string_view text);

// The whole text, less surrounding space, must be the number.
template <typename Integer>
std::optional<Integer> parse_number(std::string_view text, int base = 10) {
  text = trim(text);
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace berth
