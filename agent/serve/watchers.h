#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "base/rpc/server.h"

namespace berth {

// The open Watch calls. None ever has more than one message in flight: a reader that is still
// busy when the view changes gets the whole latest view once it has caught up.
class Watchers {
 public:
  static constexpr std::size_t kMost = 256;

  // Only after the first publish().
  void add(const rpc::CallPtr& call);
  void publish(const std::shared_ptr<const NodeView>& view);

 private:
  struct Watcher {
    rpc::CallPtr call;
    std::uint64_t revision = 0;  // The last one sent.
  };

  // Call catch_up() and whole_view() with mutex_ held.
  void catch_up();
  rpc::Bytes whole_view();

  std::mutex mutex_;
  std::vector<Watcher> watchers_;
  std::shared_ptr<const NodeView> view_;
  rpc::Bytes whole_view_;
  rpc::Bytes change_;  // From the revision change_base_ to view_; null if there is none.
  std::uint64_t change_base_ = 0;
};

}  // namespace berth
