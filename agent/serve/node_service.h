#pragma once

#include "agent/serve/agent_links.h"
#include "agent/serve/view_store.h"
#include "agent/serve/watchers.h"
#include "base/os/host_root.h"
#include "base/os/worker.h"
#include "base/rpc/method.h"
#include "base/rpc/server.h"
#include "protos/berth.pb.h"

namespace berth {

// berth.v1.NodeService.
class NodeService {
 public:
  NodeService(const ViewStore& views, HostRoot root, const AgentLinks& links)
      : views_(&views), root_(std::move(root)), links_(&links) {}

  // The methods that change the node fail with `refusal`, unless that is OK.
  void add(rpc::Handlers& handlers, const absl::Status& refusal);
  void tell_watchers(const std::shared_ptr<const NodeView>& view) { watchers_.publish(view); }

 private:
  void add_changes(rpc::Handlers& handlers, const absl::Status& refusal);
  rpc::Bytes node_reply();
  void answer(const v1::LookupRequest& request, rpc::Call& call) const;
  // For a method that may compute for seconds, which the server's thread must not.
  template <typename Request, typename Response>
  void serve_search(
      rpc::Handlers& handlers, rpc::Method<Request, Response> method,
      const std::function<absl::StatusOr<Response>(const NodeState&, const Request&)>& search);

  const ViewStore* views_;
  HostRoot root_;
  const AgentLinks* links_;
  std::mutex reply_mutex_;  // For the next three. Each socket has a thread of its own.
  rpc::Bytes reply_;
  TimePoint reply_is_of_;  // When that state was published.
  TimePoint reply_made_at_;
  Watchers watchers_;
  Worker lookups_{"berth-lookups", 1024};
  Worker plans_{"berth-plans", 8};
};

}  // namespace berth
