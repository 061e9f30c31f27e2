#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "ttrpc/multiplexer.h"

namespace ttrpc {

inline constexpr std::size_t kMaxMessageBytes = std::size_t{4} << 20U;

// gRPC's numbers.
inline constexpr int kInvalidArgument = 3;
inline constexpr int kResourceExhausted = 8;
inline constexpr int kUnimplemented = 12;

struct Request {
  std::uint32_t channel = 0;  // 1 or 2.
  std::uint32_t stream = 0;
  std::string service;
  std::string method;
  std::string payload;
  std::chrono::nanoseconds timeout{};  // What was left when it was sent; 0 for none.
};

struct Response {
  std::uint32_t channel = 0;
  std::uint32_t stream = 0;
  int code = 0;
  std::string message;
  std::string payload;
};

using Message = std::variant<Request, Response>;

// Either end of one connection. It is for one thread.
class Session {
 public:
  // Call next() until it gives nothing before passing more: that bounds what is held.
  void receive(std::string_view bytes) { frames_.receive(bytes); }
  // A malformed request is answered here, and not given out.
  std::optional<Message> next();
  // Once this is not empty, the connection must be closed.
  [[nodiscard]] const std::string& error() const { return error_; }

  // Returns the stream that the response will have. Nothing if the request is too large.
  std::optional<std::uint32_t> call(const Request& request);
  // The response's channel and stream are the request's.
  void reply(const Request& request, const Response& response);
  std::string take_output() { return std::exchange(output_, {}); }

 private:
  struct Channel {
    std::string input;
    std::size_t consumed = 0;
    std::uint32_t next_call = 1;
    std::uint32_t last_served = 0;
  };

  Channel& channel(std::uint32_t id) { return channels_.at(id - 1); }
  std::optional<Message> next_on(std::uint32_t id);
  std::optional<Message> parse_request(Request request, std::string_view body);
  void send(std::uint32_t id, std::uint32_t stream, char type, const std::string& body);

  Demultiplexer frames_;
  std::array<Channel, 2> channels_;
  std::string output_;
  std::string error_;
};

}  // namespace ttrpc
