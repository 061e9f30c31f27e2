#include "agent/serve/servers.h"

#include "agent/serve/pages.h"
#include "base/os/files.h"
#include "base/rpc/reflection.h"
#include "base/status.h"

namespace berth {
std::string fresh_socket_beside(const std::string& socket) {
  return parent_of(socket) + "/fresh/kubelet.sock";
}

Servers::Servers(ViewStore& views, HostRoot root, std::function<void()> request_read,
                 AgentLinks links)
    : views_(&views),
      links_(std::move(links)),
      pod_resources_(views, std::move(request_read)),
      node_(views, std::move(root), links_),
      health_(views) {}

absl::Status Servers::listen_grpc(const std::string& socket) {
  rpc::Handlers cached;
  pod_resources_.add_cached(cached);
  node_.add(cached);
  rpc::Handlers fresh;
  pod_resources_.add_fresh(fresh);
  for (rpc::Handlers* handlers : {&cached, &fresh}) {
    health_.add(*handlers);
    rpc::add_reflection(*handlers);
  }
  ASSIGN_OR_RETURN(cached_, rpc::Server::start(socket, std::move(cached)));
  ASSIGN_OR_RETURN(fresh_, rpc::Server::start(fresh_socket_beside(socket), std::move(fresh)));
  return absl::OkStatus();
}

absl::Status Servers::listen_http(const std::string& host, std::uint16_t port) {
  ASSIGN_OR_RETURN(http_, HttpServer::start(host, port, [this](std::string_view path) {
                     return page(path, *views_->latest(), links_);
                   }));
  return absl::OkStatus();
}

std::vector<HistoryEvent> Servers::publish(AgentState agent_state) {
  const std::shared_ptr<const NodeView> view = agent_state.node.view;
  views_->publish(std::move(agent_state));
  health_.refresh();
  return node_.publish(view, std::chrono::system_clock::now());
}

}  // namespace berth
