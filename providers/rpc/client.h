#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "model/units.h"

namespace berth::rpc {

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

  // The same for protobuf messages. A reply that does not parse is DATA_LOSS.
  template <typename Reply, typename Request>
  absl::StatusOr<Reply> ask(const std::string& method, const Request& request, Duration timeout) {
    const auto bytes = call(method, request.SerializeAsString(), timeout);
    if (!bytes.ok()) return bytes.status();
    Reply reply;
    if (!reply.ParseFromString(*bytes)) return absl::DataLossError("the reply is malformed");
    return reply;
  }
};

}  // namespace berth::rpc
