#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "agent/serve/health_service.h"
#include "agent/serve/node_service.h"
#include "agent/serve/pages.h"
#include "agent/serve/pod_resources_service.h"
#include "base/http/server.h"

namespace berth {

std::string fresh_socket_beside(const std::string& socket);
// Its folder holds nothing else, so a pod that mounts the folder can change nothing.
std::string read_only_socket_beside(const std::string& socket);

// Everything that the agent serves: the gRPC sockets and the HTTP pages.
class Servers {
 public:
  // `request_read` is as for PodResourcesService.
  Servers(ViewStore& views, HostRoot root, std::function<void()> request_read, AgentLinks links);

  // Call either listen method only after the first publish(). The fresh and the read-only socket
  // are created beside `socket`. With a `control_socket`, only that one takes changes.
  absl::Status listen_grpc(const std::string& socket, const std::string& control_socket);
  absl::Status listen_http(const std::string& host, std::uint16_t port);
  // Empty if there is none.
  [[nodiscard]] std::string http_address() const { return http_ ? http_->address() : ""; }

  // Serves again on sockets that have been removed. Call it often: it looks once a second.
  void restore_sockets(TimePoint now);
  void publish(AgentState agent_state);
  PodResourcesService& pod_resources() { return pod_resources_; }

 private:
  absl::Status listen(const std::string& socket, rpc::Handlers handlers);
  rpc::Handlers cached_handlers(const absl::Status& refusal_of_changes);
  HttpReply answer_http(std::string_view path);

  ViewStore* views_;
  AgentLinks links_;
  PodResourcesService pod_resources_;
  NodeService node_;
  HealthService health_;
  Pages pages_{links_};
  TimePoint next_socket_check_;
  std::atomic<int> failures_to_restore_ = 0;  // In a row, of the main socket.
  // The servers are declared last, so that they stop before the services are destroyed.
  std::vector<std::unique_ptr<rpc::Server>> grpc_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace berth
