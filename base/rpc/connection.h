#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "base/os/directory_watch.h"
#include "base/os/unix_socket.h"
#include "base/rpc/client.h"

namespace berth::rpc {

struct ConnectionOptions {
  std::vector<std::string> sockets;  // The first that exists is used.
  Duration call_timeout{};
  Client::Options client;
};

// A client of a daemon that may hang, or restart with a new socket, at any time.
class Connection {
 public:
  // Call before each round of calls. Connects anew if the socket or the limits have changed, or
  // the last connection has failed.
  absl::StatusOr<Endpoint> open(const ConnectionOptions& options);
  // The calls are only for after open() has succeeded. Errors name the method; an oversized reply
  // is OUT_OF_RANGE.
  template <typename Request, typename Reply>
  absl::StatusOr<Reply> ask(Method<Request, Reply> method, const Request& request) {
    return parse_reply<Reply>(ask_for_bytes(method, request));
  }
  // For a reply that is hashed first, and parsed only if it has changed.
  template <typename Request, typename Reply>
  absl::StatusOr<std::string> ask_for_bytes(Method<Request, Reply> method,
                                            const Request& request = {}) {
    return call(method.path, request.SerializeAsString());
  }
  // Makes the calls side by side, so that those which hang cost one timeout between them.
  template <typename Request, typename Reply>
  std::vector<absl::StatusOr<Reply>> ask_all(Method<Request, Reply> method,
                                             const std::vector<Request>& requests) {
    std::vector<std::future<absl::StatusOr<std::string>>> pending;
    pending.reserve(requests.size());
    for (const Request& request : requests)
      pending.push_back(start(method.path, request.SerializeAsString()));
    std::vector<absl::StatusOr<Reply>> replies;
    replies.reserve(requests.size());
    for (auto& reply : pending)
      replies.push_back(parse_reply<Reply>(finish(method.path, reply.get())));
    return replies;
  }
  // Whether the socket is still the one that open() found.
  [[nodiscard]] bool same_socket() const;

 private:
  absl::StatusOr<std::string> call(std::string_view path, const std::string& request);
  std::future<absl::StatusOr<std::string>> start(std::string_view path, const std::string& request);
  absl::StatusOr<std::string> finish(std::string_view path, absl::StatusOr<std::string> reply);
  [[nodiscard]] std::string explain(const absl::Status& failure) const;

  ConnectionOptions options_;
  Endpoint endpoint_;
  DirectoryWatch watch_;  // Of the socket's directory.
  std::unique_ptr<Client> client_;
  int timeouts_ = 0;
  bool broken_ = false;
};

}  // namespace berth::rpc
