#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace berth {

struct HttpsUrl {
  std::string host;  // Without an IPv6 address's brackets.
  std::uint16_t port = 443;
  std::string path;  // Without a trailing slash.

  // HOST:PORT.
  [[nodiscard]] std::string authority() const;
  bool operator==(const HttpsUrl&) const = default;
};

absl::StatusOr<HttpsUrl> parse_https_url(const std::string& text);

// Makes any text one segment of a path, or one value of a query.
std::string percent_encode(std::string_view text);

}  // namespace berth
