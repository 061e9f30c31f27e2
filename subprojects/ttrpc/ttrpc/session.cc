#include "ttrpc/session.h"

#include <utility>

#include "envelope.pb.h"

namespace ttrpc {
namespace {

// Length, stream, type and flags.
constexpr std::size_t kMessageHeaderBytes = 10;
constexpr char kRequestType = 1;
constexpr char kResponseType = 2;
constexpr char kDataType = 3;

}  // namespace

std::optional<Message> Session::next() {
  while (error_.empty()) {
    for (const std::uint32_t id : {1U, 2U}) {
      if (auto message = next_on(id)) return message;
    }
    const auto frame = frames_.next();
    if (frames_.overflowed()) error_ = "a frame is larger than 16 MiB";
    if (!frame) break;
    if (frame->channel != 1 && frame->channel != 2) continue;
    Channel& target = channel(frame->channel);
    if (target.consumed > 0)
      std::string(target.input, std::exchange(target.consumed, 0)).swap(target.input);
    target.input += frame->payload;
  }
  return std::nullopt;
}

std::optional<Message> Session::next_on(std::uint32_t id) {
  Channel& source = channel(id);
  while (error_.empty()) {
    const std::string_view rest = std::string_view(source.input).substr(source.consumed);
    if (rest.size() < kMessageHeaderBytes) break;
    const std::size_t length = read_u32(rest);
    if (length > kMaxMessageBytes) error_ = "a message is larger than 4 MiB";
    if (!error_.empty() || rest.size() < kMessageHeaderBytes + length) break;
    source.consumed += kMessageHeaderBytes + length;
    const std::uint32_t stream = read_u32(rest.substr(4));
    const std::string_view body = rest.substr(kMessageHeaderBytes, length);
    if (rest[8] == kRequestType) {
      if (auto request = parse_request({.channel = id, .stream = stream}, body)) return request;
    } else if (envelope::Response parsed;
               rest[8] == kResponseType &&
               parsed.ParseFromArray(body.data(), static_cast<int>(length))) {
      return Response{.channel = id,
                      .stream = stream,
                      .code = parsed.status().code(),
                      .message = parsed.status().message(),
                      .payload = std::move(*parsed.mutable_payload())};
    } else if (rest[8] != kDataType) {
      error_ = "a message is malformed";
    }
  }
  return std::nullopt;
}

std::optional<Message> Session::parse_request(Request request, std::string_view body) {
  std::uint32_t& last = channel(request.channel).last_served;
  envelope::Request parsed;
  if (request.stream % 2 == 0 || request.stream <= last) {
    reply(request, {.code = kInvalidArgument, .message = "stream ids must be odd, and rise"});
    return std::nullopt;
  }
  last = request.stream;
  if (!parsed.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    reply(request, {.code = kInvalidArgument, .message = "the request is malformed"});
    return std::nullopt;
  }
  request.service = parsed.service();
  request.method = parsed.method();
  request.payload = std::move(*parsed.mutable_payload());
  request.timeout = std::chrono::nanoseconds(parsed.timeout_nano());
  return request;
}

std::optional<std::uint32_t> Session::call(const Request& request) {
  envelope::Request body;
  body.set_service(request.service);
  body.set_method(request.method);
  body.set_payload(request.payload);
  body.set_timeout_nano(request.timeout.count());
  if (body.ByteSizeLong() > kMaxMessageBytes) return std::nullopt;
  const std::uint32_t stream = channel(request.channel).next_call;
  channel(request.channel).next_call += 2;
  send(request.channel, stream, kRequestType, body.SerializeAsString());
  return stream;
}

void Session::reply(const Request& request, const Response& response) {
  envelope::Response body;
  if (response.code != 0) {
    body.mutable_status()->set_code(response.code);
    body.mutable_status()->set_message(response.message);
  }
  body.set_payload(response.payload);
  if (body.ByteSizeLong() > kMaxMessageBytes) {
    reply(request, {.code = kResourceExhausted, .message = "the reply is larger than 4 MiB"});
  } else {
    send(request.channel, request.stream, kResponseType, body.SerializeAsString());
  }
}

void Session::send(std::uint32_t id, std::uint32_t stream, char type, const std::string& body) {
  std::string header;
  append_u32(static_cast<std::uint32_t>(body.size()), header);
  append_u32(stream, header);
  header += {type, 0};
  // Go's multiplexer fails on a frame that is larger than its reader's buffer. At the start of a
  // message that has 4096 bytes, and after the header, as many as the body.
  constexpr std::size_t kFirstRead = 4096;
  if (header.size() + body.size() <= kFirstRead) {
    append_frame(id, header + body, output_);
  } else {
    append_frame(id, header, output_);
    append_frame(id, body, output_);
  }
}

}  // namespace ttrpc
