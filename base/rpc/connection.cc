#include "base/rpc/connection.h"

#include <fmt/format.h>

#include "base/status.h"

namespace berth::rpc {
namespace {

// gRPC's message size limit and the server's rate limit both give RESOURCE_EXHAUSTED.
bool is_oversized(const absl::Status& failure) {
  return absl::IsResourceExhausted(failure) &&
         message_of(failure).find("larger than max") != std::string::npos;
}

}  // namespace

absl::StatusOr<Endpoint> Connection::open(const ConnectionOptions& options) {
  // One slow answer is the server's load; several may be a wedged connection.
  constexpr int kTimeoutsBeforeReconnect = 3;
  const auto endpoint = first_endpoint(options.sockets);
  if (!endpoint.ok() || *endpoint != endpoint_ || broken_ ||
      timeouts_ >= kTimeoutsBeforeReconnect ||
      options.client.max_reply_bytes != options_.client.max_reply_bytes) {
    client_.reset();
  }
  options_ = options;
  ASSIGN_OR_RETURN(endpoint_, endpoint);
  if (client_) return endpoint_;

  broken_ = false;
  timeouts_ = 0;
  Client::Options client = options.client;
  // Watch for a new socket: there is no point in waiting for a hung server once it is replaced.
  watch_.watch({parent_of(endpoint_.path)});
  client.descriptor = watch_.descriptor();
  client.gives_up = [this] { return !watch_.changed_names().empty() && !same_socket(); };
  ASSIGN_OR_RETURN(client_, Client::connect(endpoint_.path, std::move(client)));
  return endpoint_;
}

absl::StatusOr<std::string> Connection::call(std::string_view path, const std::string& request) {
  return finish(path, client_->call(path, request, options_.call_timeout));
}

std::future<absl::StatusOr<std::string>> Connection::start(std::string_view path,
                                                           const std::string& request) {
  const auto promise = std::make_shared<std::promise<absl::StatusOr<std::string>>>();
  auto reply = promise->get_future();
  client_->start_call(
      path, request, options_.call_timeout,
      [promise](absl::StatusOr<std::string> bytes) { promise->set_value(std::move(bytes)); });
  return reply;
}

absl::StatusOr<std::string> Connection::finish(std::string_view path,
                                               absl::StatusOr<std::string> reply) {
  timeouts_ = absl::IsDeadlineExceeded(reply.status()) ? timeouts_ + 1 : 0;
  if (reply.ok()) return reply;
  // gRPC would reconnect too, but only after a back-off of up to two minutes.
  broken_ = broken_ || absl::IsUnavailable(reply.status());
  const auto code =
      is_oversized(reply.status()) ? absl::StatusCode::kOutOfRange : reply.status().code();
  return absl::Status(
      code, fmt::format("{}: {}", path.substr(path.rfind('/') + 1), explain(reply.status())));
}

bool Connection::same_socket() const {
  const auto now = identify(endpoint_.path);
  return now.ok() && now->inode == endpoint_.identity.inode &&
         now->modified == endpoint_.identity.modified;
}

std::string Connection::explain(const absl::Status& failure) const {
  const std::string text = message_of(failure);
  if (absl::IsDeadlineExceeded(failure)) {
    return "no answer within " + format_duration(options_.call_timeout);
  }
  if (absl::IsCancelled(failure) && !same_socket()) return "the socket was replaced or removed";
  if (is_oversized(failure) && text.find("trying to send") != std::string::npos)
    return "the reply is too large for the server's own limit, such as containerd's "
           "max_send_message_size: " +
           text;
  if (is_oversized(failure)) {
    return fmt::format("the reply is too large for our limit of {}: {}",
                       format_bytes(options_.client.max_reply_bytes), text);
  }
  if (absl::IsResourceExhausted(failure)) return "throttled: " + text;
  return text.empty() ? absl::StatusCodeToString(failure.code()) : text;
}

}  // namespace berth::rpc
