#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/rpc/method.h"
#include "base/rpc/parse_lenient.h"
#include "base/units.h"

namespace berth::rpc {

// DATA_LOSS if it does not parse.
template <typename Reply>
absl::StatusOr<Reply> parse_reply(const absl::StatusOr<std::string>& bytes) {
  if (!bytes.ok()) return bytes.status();
  Reply reply;
  if (!parse_lenient(*bytes, reply)) return absl::DataLossError("the reply is malformed");
  return reply;
}

// A gRPC client of a unix socket. Any thread may use it.
class Client {
 public:
  struct Options {
    Duration connect_timeout = std::chrono::seconds(10);
    std::size_t max_reply_bytes = 256 * kMiB;
    std::stop_token stop;  // Ends every call with CANCELLED.
    // While a caller is blocked, `gives_up` is asked each time that `descriptor` is readable. It
    // must drain the descriptor. True ends the call with CANCELLED.
    int descriptor = -1;
    std::function<bool()> gives_up;
  };
  using OnReply = std::function<void(absl::StatusOr<std::string>)>;

  // Fails at once if nothing listens.
  static absl::StatusOr<std::unique_ptr<Client>> connect(const std::string& path, Options options);
  virtual ~Client() = default;

  template <typename Reply, typename Request>
  absl::StatusOr<Reply> ask(Method<Request, Reply> method, const Request& request,
                            Duration timeout) {
    return parse_reply<Reply>(call(method.path, request.SerializeAsString(), timeout));
  }

  // As start_call(). `done` takes an absl::StatusOr<Reply>.
  template <typename Reply, typename Request, typename Done>
  void start(Method<Request, Reply> method, const Request& request, Duration timeout, Done done) {
    start_call(method.path, request.SerializeAsString(), timeout,
               [done = std::move(done)](const auto& bytes) { done(parse_reply<Reply>(bytes)); });
  }

  // The rest is in terms of bytes, for callers that hash a reply before they parse it.
  virtual absl::StatusOr<std::string> call(std::string_view path, const std::string& request,
                                           Duration timeout) = 0;
  // Does not block. `done` runs on a thread that all clients share, so it must not block either.
  // The call may outlive the client.
  virtual void start_call(std::string_view path, const std::string& request, Duration timeout,
                          OnReply done) = 0;
  // Passes on each message of a server's stream, until it ends or `receive` returns false.
  virtual absl::Status stream(std::string_view path, const std::string& request,
                              const std::function<bool(const std::string&)>& receive) = 0;
};

}  // namespace berth::rpc
