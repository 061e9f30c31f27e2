#include "agent/serve/watchers.h"

#include <fmt/format.h>

#include "agent/serve/node_message.h"
#include "base/rpc/handler.h"

namespace berth {

void Watchers::add(const rpc::CallPtr& call) {
  const std::lock_guard lock(mutex_);
  catch_up();
  if (watchers_.size() >= kMost) {
    call->finish(absl::ResourceExhaustedError(fmt::format("there are {} watchers already", kMost)));
    return;
  }
  watchers_.push_back({.call = call});
  call->on_idle([this] {
    const std::lock_guard idle_lock(mutex_);
    catch_up();
  });
  catch_up();
}

void Watchers::publish(const std::shared_ptr<const NodeView>& view) {
  const std::lock_guard lock(mutex_);
  if (view != view_) {
    whole_view_ = change_ = nullptr;
    if (auto change = watchers_.empty() ? std::nullopt : change_between(*view_, *view)) {
      v1::WatchResponse response;
      response.set_revision(view->revision);
      *response.mutable_change() = *std::move(change);
      change_ = rpc::serialise(response);
      change_base_ = view_->revision;
    }
    view_ = view;
  }
  catch_up();
}

void Watchers::catch_up() {
  std::erase_if(watchers_, [](const Watcher& watcher) { return watcher.call->closed(); });
  for (Watcher& watcher : watchers_) {
    if (watcher.revision == view_->revision || watcher.call->busy()) continue;
    watcher.call->send(change_ && watcher.revision == change_base_ ? change_ : whole_view());
    watcher.revision = view_->revision;
  }
}

rpc::Bytes Watchers::whole_view() {
  if (!whole_view_) {
    v1::WatchResponse response;
    response.set_revision(view_->revision);
    *response.mutable_node() = to_message(*view_);
    whole_view_ = rpc::serialise(response);
  }
  return whole_view_;
}

}  // namespace berth
