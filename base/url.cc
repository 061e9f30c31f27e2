#include "base/url.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cctype>

#include "base/text.h"

namespace berth {

std::string HttpsUrl::authority() const {
  return fmt::format("{}:{}", host.find(':') == std::string::npos ? host : '[' + host + ']', port);
}

absl::StatusOr<HttpsUrl> parse_https_url(const std::string& text) {
  static const RE2 form(
      R"(https://(?:\[([\da-fA-F:.]+)\]|([\w.-]+))(?::(\d+))?((?:/[\w.~%:-]+)*)/?)");
  HttpsUrl url;
  std::string ipv6;
  std::string digits;
  const bool matched = RE2::FullMatch(text, form, &ipv6, &url.host, &digits, &url.path);
  url.host += ipv6;
  if (!digits.empty()) url.port = parse_number<std::uint16_t>(digits).value_or(0);
  if (matched && url.port != 0) return url;
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not https://HOST[:PORT][/PATH]", excerpt(text)));
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain = std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
    encoded += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

}  // namespace berth
