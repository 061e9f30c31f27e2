#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace berth::test {

// The bytes of an HTTP/2 client that starts that many calls with empty requests.
inline std::string start_of_calls(std::string_view path, int calls) {
  const auto frame = [](char type, char flags, int stream, const std::string& payload) {
    return std::string{0,
                       0,
                       static_cast<char>(payload.size()),
                       type,
                       flags,
                       0,
                       0,
                       static_cast<char>(stream / 256),
                       static_cast<char>(stream % 256)} +
           payload;
  };
  std::string headers;
  for (const auto& [name, value] : std::vector<std::pair<std::string_view, std::string_view>>{
           {":method", "POST"},
           {":scheme", "http"},
           {":path", path},
           {":authority", "x"},
           {"content-type", "application/grpc"},
           {"te", "trailers"}})
    headers += fmt::format("{}{}{}{}{}", '\0', static_cast<char>(name.size()), name,
                           static_cast<char>(value.size()), value);
  constexpr char kData = 0;
  constexpr char kHeaders = 1;
  constexpr char kSettings = 4;
  constexpr char kEndStream = 1;
  constexpr char kEndHeaders = 4;
  std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(kSettings, 0, 0, "");
  for (int stream = 1; stream < 2 * calls; stream += 2)
    bytes += frame(kHeaders, kEndHeaders, stream, headers) +
             frame(kData, kEndStream, stream, std::string(5, '\0'));
  return bytes;
}

}  // namespace berth::test
