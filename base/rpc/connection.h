#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/unix_socket.h"
#include "base/rpc/client.h"

namespace berth::rpc {

struct ConnectionOptions {
  std::vector<std::string> sockets;  // The first that exists is used.
  Duration call_timeout{};           // Of a call that names none.
  Client::Options client;
};

// A client of a daemon that may hang, or restart with a new socket, at any time.
class Connection {
 public:
  // Call before each round of calls. Connects anew if the socket or the limits have changed, or
  // the last connection has failed.
  absl::StatusOr<Endpoint> open(const ConnectionOptions& options);
  // Only after open() has succeeded. Errors name the method; an oversized reply is OUT_OF_RANGE.
  absl::StatusOr<std::string> call(const std::string& method, const std::string& request = {},
                                   std::optional<Duration> timeout = {});
  // Whether the socket is still the one that open() found.
  [[nodiscard]] bool same_socket() const;

 private:
  [[nodiscard]] std::string explain(const absl::Status& failure, Duration timeout) const;

  ConnectionOptions options_;
  Endpoint endpoint_;
  std::unique_ptr<Client> client_;
  int timeouts_ = 0;
  bool broken_ = false;
};

}  // namespace berth::rpc
