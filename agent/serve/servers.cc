#include "agent/serve/servers.h"

#include "base/os/files.h"
#include "base/os/log.h"
#include "base/rpc/reflection.h"
#include "base/status.h"

namespace berth {

std::string fresh_socket_beside(const std::string& socket) {
  return parent_of(socket) + "/fresh/kubelet.sock";
}

std::string read_only_socket_beside(const std::string& socket) {
  return parent_of(socket) + "/read-only/kubelet.sock";
}

Servers::Servers(ViewStore& views, HostRoot root, std::function<void()> request_read,
                 AgentLinks links)
    : views_(&views),
      links_(std::move(links)),
      pod_resources_(views, std::move(request_read)),
      node_(views, std::move(root), links_),
      health_(views) {}

absl::Status Servers::listen(const std::string& socket, rpc::Handlers handlers) {
  health_.add(handlers);
  rpc::add_reflection(handlers);
  ASSIGN_OR_RETURN(auto server, rpc::Server::start(socket, std::move(handlers)));
  grpc_.push_back(std::move(server));
  return absl::OkStatus();
}

rpc::Handlers Servers::cached_handlers(const absl::Status& refusal_of_changes) {
  rpc::Handlers handlers;
  pod_resources_.add_cached(handlers);
  node_.add(handlers, refusal_of_changes);
  return handlers;
}

absl::Status Servers::listen_grpc(const std::string& socket, const std::string& control_socket) {
  const bool has_control = !control_socket.empty();
  const absl::Status refusal = absl::PermissionDeniedError(
      "this socket is read-only; changes go to " + (has_control ? control_socket : socket));
  RETURN_IF_ERROR(listen(socket, cached_handlers(has_control ? refusal : absl::OkStatus())));
  if (has_control) RETURN_IF_ERROR(listen(control_socket, cached_handlers(absl::OkStatus())));
  rpc::Handlers fresh;
  pod_resources_.add_fresh(fresh);
  RETURN_IF_ERROR(listen(fresh_socket_beside(socket), std::move(fresh)));
  // Its path is the longest, and a config that fitted the first release must still start.
  absl::Status read_only = listen(read_only_socket_beside(socket), cached_handlers(refusal));
  if (!absl::IsInvalidArgument(read_only)) return read_only;
  log::warning("there is no read-only socket: " + message_of(read_only));
  return absl::OkStatus();
}

absl::Status Servers::listen_http(const std::string& host, std::uint16_t port) {
  ASSIGN_OR_RETURN(http_, HttpServer::start(host, port, [this](std::string_view path) {
                     return answer_http(path);
                   }));
  return absl::OkStatus();
}

HttpReply Servers::answer_http(std::string_view path) {
  // In a pod, the socket's folder is a mount. Once the host has removed it, only a restart of the
  // container brings it back.
  constexpr int kFailuresBeforeRestart = 2;
  if (is_probe(path) && failures_to_restore_ >= kFailuresBeforeRestart)
    return {.status = 503, .body = "the socket has been removed, and cannot be served again\n"};
  return pages_.at(path, *views_->latest());
}

void Servers::restore_sockets(TimePoint now) {
  using namespace std::chrono_literals;
  if (now < next_socket_check_) return;
  next_socket_check_ = now + 1s;
  for (const auto& server : grpc_) {
    const absl::StatusOr<bool> restored = server->restore_socket();
    if (restored.value_or(false)) log::warning("a socket had been removed, and is served again");
    if (server == grpc_.front())
      failures_to_restore_ = restored.ok() ? 0 : failures_to_restore_ + 1;
    if (restored.ok()) continue;
    log::warning("a socket has been removed, and cannot be served again: " +
                 message_of(restored.status()));
    next_socket_check_ = now + (failures_to_restore_ == 1 ? 2s : 30s);
  }
}

void Servers::publish(AgentState agent_state) {
  const std::shared_ptr<const NodeView> view = agent_state.node.view;
  views_->publish(std::move(agent_state));
  health_.refresh();
  node_.tell_watchers(view);
}

}  // namespace berth
