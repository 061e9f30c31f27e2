#include "base/http/local_client.h"

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

namespace berth {

absl::StatusOr<HttpReply> http_get(const std::string& socket, const std::string& target,
                                   TimePoint deadline, std::size_t max_reply_bytes) {
  namespace beast = boost::beast;
  using Local = boost::asio::local::stream_protocol;
  beast::http::request<beast::http::empty_body> request(beast::http::verb::get, target, 11);
  request.set(beast::http::field::host, "localhost");
  beast::http::response_parser<beast::http::string_body> parser;
  parser.body_limit(max_reply_bytes);
  // Beast reads no more at once than its buffer has room for.
  beast::flat_buffer buffer;
  buffer.reserve(64 * kKiB);
  boost::asio::io_context io(1);
  Local::socket stream(io);

  boost::system::error_code outcome = boost::asio::error::timed_out;
  // Each step starts the next, unless it has failed.
  const auto then = [&outcome](auto next) {
    return [&outcome, next](boost::system::error_code error, auto... /*size*/) {
      if (error)
        outcome = error;
      else
        next();
    };
  };
  const auto read_body = [&] {
    beast::http::async_read(stream, buffer, parser, then([&] { outcome = {}; }));
  };
  // Beast 1.74 heeds its limit on a declared length only if the header is read apart.
  const auto read_header = [&] {
    beast::http::async_read_header(stream, buffer, parser, then(read_body));
  };
  stream.async_connect(Local::endpoint(socket),
                       then([&] { beast::http::async_write(stream, request, then(read_header)); }));
  io.run_until(deadline);

  if (outcome == boost::asio::error::timed_out)
    return absl::DeadlineExceededError("no answer in time");
  if (outcome == beast::http::error::body_limit)
    return absl::ResourceExhaustedError("the answer is larger than the limit of " +
                                        format_bytes(max_reply_bytes));
  if (outcome) return absl::UnavailableError(outcome.message());
  return HttpReply{.status = parser.get().result_int(), .body = std::move(parser.get().body())};
}

}  // namespace berth
