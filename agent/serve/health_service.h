#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "agent/serve/view_store.h"
#include "base/rpc/server.h"

namespace berth {

// grpc.health.v1. The pod-resources service is SERVING while it has a list of pods to give; the
// server as a whole and the node API always are.
class HealthService {
 public:
  explicit HealthService(const ViewStore& views) : views_(&views) {}

  void add(rpc::Handlers& handlers);
  // Tells watchers of any change since the last call.
  void refresh();

 private:
  struct Watcher {
    std::string service;
    rpc::CallPtr call;
    int told = -1;
  };

  const ViewStore* views_;
  std::mutex mutex_;
  std::vector<Watcher> watchers_;
};

}  // namespace berth
