#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "base/units.h"

namespace berth::rpc {

// DATA_LOSS if it does not parse.
template <typename Reply>
absl::StatusOr<Reply> parse_reply(const absl::StatusOr<std::string>& bytes) {
  if (!bytes.ok()) return bytes.status();
  Reply reply;
  if (!reply.ParseFromString(*bytes)) return absl::DataLossError("the reply is malformed");
  return reply;
}

// A blocking gRPC client of a unix socket, in terms of bytes.
class Client {
 public:
  struct Options {
    Duration connect_timeout = std::chrono::seconds(10);
    std::size_t max_reply_bytes = 256 * kMiB;
    // Asked ten times a second during each wait; true gives up with CANCELLED.
    std::function<bool()> interrupted;
  };

  // Fails at once if nothing listens.
  static absl::StatusOr<std::unique_ptr<Client>> connect(const std::string& path, Options options);
  virtual ~Client() = default;

  virtual absl::StatusOr<std::string> call(const std::string& method, const std::string& request,
                                           Duration timeout) = 0;
  // Passes on each message of a server's stream, until it ends or `receive` returns false.
  virtual absl::Status stream(const std::string& method, const std::string& request,
                              const std::function<bool(const std::string&)>& receive) = 0;

  // The same for protobuf messages.
  template <typename Reply, typename Request>
  absl::StatusOr<Reply> ask(const std::string& method, const Request& request, Duration timeout) {
    return parse_reply<Reply>(call(method, request.SerializeAsString(), timeout));
  }
};

}  // namespace berth::rpc
