#pragma once

// A gRPC server on a unix socket, in terms of bytes, so that a cached reply is sent as it is.
// Its calls run on one thread of its own. gRPC 1.51's callback API would start up to 16, which
// sleep for 100 ms whenever they are idle.

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace berth::rpc {

inline constexpr std::size_t kMostRequestBytes = std::size_t{4} << 20U;

using Bytes = std::shared_ptr<const std::string>;

inline Bytes share(std::string bytes) {
  return std::make_shared<const std::string>(std::move(bytes));
}

// One call in progress. Any thread may use it, at any time: nothing blocks, and what is sent
// after the client has gone is dropped.
class Call {
 public:
  virtual ~Call() = default;

  // Sends the one reply, or the failure, and ends the call.
  virtual void reply(absl::StatusOr<Bytes> result) = 0;
  // Queues a message of a stream. Check busy() first, or a slow client grows the queue.
  virtual void send(Bytes message) = 0;
  virtual void finish(absl::Status status) = 0;
  // Whether a message has yet to be taken by the client.
  [[nodiscard]] virtual bool busy() const = 0;
  [[nodiscard]] virtual bool closed() const = 0;
  // Called on the server's thread each time that the call stops being busy.
  virtual void on_idle(std::function<void()> callback) = 0;
};

using CallPtr = std::shared_ptr<Call>;

struct Handler {
  // Runs on the server's thread, so it must not block.
  std::function<void(const std::string& request, const CallPtr& call)> handle;
  // Handle each message of the client's stream, and finish when it ends.
  bool streams_requests = false;
};

// By path: "/v1.PodResourcesLister/List".
using Handlers = std::map<std::string, Handler>;

class Server {
 public:
  // The socket gets mode 0660. See claim_socket_path() for what may be at the path already.
  static absl::StatusOr<std::unique_ptr<Server>> start(const std::string& path, Handlers handlers);
  // Cancels the calls in progress and removes the socket.
  virtual ~Server() = default;

  // Listens at its path again if the socket has been removed, and returns whether it had to. Open
  // connections stay.
  virtual absl::StatusOr<bool> restore_socket() = 0;
};

}  // namespace berth::rpc
