#include "agent/serve/node_service.h"

#include "agent/serve/lookup.h"
#include "agent/serve/node_message.h"
#include "base/rpc/method.h"

namespace berth {
namespace {

template <typename Message>
void respond(const absl::StatusOr<Message>& response, rpc::Call& call) {
  if (response.ok()) {
    call.reply(rpc::serialise(*response));
  } else {
    call.finish(response.status());
  }
}

}  // namespace

template <typename Request, typename Response>
rpc::Method NodeService::searching(
    const std::function<absl::StatusOr<Response>(const NodeState&, const Request&)>& search) {
  const rpc::Method method =
      rpc::method<Request>([this, &search](const Request& request, const rpc::CallPtr& call) {
        if (call->closed()) return;
        const auto agent_state = views_->latest();
        respond(agent_state->node.view->kubelet.known
                    ? search(agent_state->node, request)
                    : absl::UnavailableError(kubelet_error(agent_state->node)),
                *call);
      });
  return {.handle = [this, method](const std::string& bytes, const rpc::CallPtr& call) {
    if (!plans_.submit([method, bytes, call] { method.handle(bytes, call); }))
      call->finish(absl::UnavailableError("too many plans and profile checks are waiting"));
  }};
}

void NodeService::add(rpc::Methods& methods) {
  methods["/berth.v1.NodeService/GetNode"].handle = [this](const std::string&,
                                                           const rpc::CallPtr& call) {
    const auto agent_state = views_->latest();
    call->reply(rpc::serialise(to_message(agent_state->node, Clock::now())));
  };
  methods["/berth.v1.NodeService/Watch"].handle =
      [this](const std::string&, const rpc::CallPtr& call) { watchers_.add(call); };
  methods["/berth.v1.NodeService/Lookup"] = rpc::method<v1::LookupRequest>(
      [this](const v1::LookupRequest& request, const rpc::CallPtr& call) {
        // Reading a process's cgroup waits for a lock of the kernel's.
        if (!request.has_pid()) {
          answer(request, *call);
        } else if (!lookups_.submit([this, request, call] { answer(request, *call); })) {
          call->finish(absl::UnavailableError("too many lookups are waiting"));
        }
      });
  methods["/berth.v1.NodeService/Plan"] = searching(links_->plan);
  methods["/berth.v1.NodeService/CheckProfiles"] = searching(links_->profiles);
  methods["/berth.v1.NodeService/Release"].handle = [this](const std::string&,
                                                           const rpc::CallPtr& call) {
    if (!releases_.submit([this, call] { respond(links_->release(), *call); }))
      call->finish(absl::UnavailableError("too many releases are waiting"));
  };
  methods["/berth.v1.NodeService/GetHistory"].handle = [this](const std::string&,
                                                              const rpc::CallPtr& call) {
    std::unique_lock lock(history_mutex_);
    const std::vector<HistoryEvent> events = history_.events();
    lock.unlock();
    v1::History history;
    for (const HistoryEvent& event : events) *history.add_events() = to_message(event);
    call->reply(rpc::serialise(history));
  };
}

void NodeService::answer(const v1::LookupRequest& request, rpc::Call& call) const {
  const auto agent_state = views_->latest();
  const NodeView& view = *agent_state->node.view;
  const auto response = view.kubelet.known
                            ? look_up(view, root_, request)
                            : absl::UnavailableError(kubelet_error(agent_state->node));
  respond(response, call);
}

std::vector<HistoryEvent> NodeService::publish(const std::shared_ptr<const NodeView>& view,
                                               WallTime now) {
  watchers_.publish(view);
  const std::lock_guard lock(history_mutex_);
  return history_.record(view, now);
}

}  // namespace berth
