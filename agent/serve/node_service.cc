#include "agent/serve/node_service.h"

#include <fmt/format.h>

#include "agent/serve/lookup.h"
#include "agent/serve/node_message.h"
#include "base/os/threads.h"
#include "base/rpc/handler.h"
#include "protos/methods.h"

namespace berth {
namespace {

// Answers a call off the server's thread. `what` names such calls, in the plural.
void answer_on(Worker& worker, std::string_view what, const rpc::CallPtr& call,
               std::function<void()> answer) {
  const bool queued = worker.submit([what, call, answer = std::move(answer)] {
    if (call->closed()) return;
    if (const absl::Status status = catch_exceptions(what, answer); !status.ok())
      call->finish(status);
  });
  if (!queued) call->finish(absl::UnavailableError(fmt::format("too many {} are waiting", what)));
}

auto respond_to(const rpc::CallPtr& call) {
  return [call](const auto& response) { rpc::respond(*call, response); };
}

}  // namespace

template <typename Request, typename Response>
void NodeService::serve_search(
    rpc::Handlers& handlers, rpc::Method<Request, Response> method,
    const std::function<absl::StatusOr<Response>(const NodeState&, const Request&)>& search) {
  const rpc::Handler parse_and_search =
      rpc::handler<Request>([this, &search](const Request& request, const rpc::CallPtr& call) {
        const auto agent_state = views_->latest();
        const NodeState& node = agent_state->node;
        rpc::respond<Response>(*call, node.view->kubelet.known
                                          ? search(node, request)
                                          : absl::UnavailableError(kubelet_error(node)));
      });
  // A request may have megabytes, so even its parsing waits for the worker.
  handlers[std::string(method.path)].handle = [this, parse_and_search](const std::string& bytes,
                                                                       const rpc::CallPtr& call) {
    answer_on(plans_, "plans and profile checks", call,
              [=] { parse_and_search.handle(bytes, call); });
  };
}

void NodeService::add(rpc::Handlers& handlers, const absl::Status& refusal) {
  using namespace methods::node_service;
  rpc::serve(handlers, kGetNode,
             [this](const auto&, const rpc::CallPtr& call) { call->reply(node_reply()); });
  rpc::serve(handlers, kWatch,
             [this](const auto&, const rpc::CallPtr& call) { watchers_.add(call); });
  rpc::serve(handlers, kLookup, [this](const v1::LookupRequest& request, const rpc::CallPtr& call) {
    // Reading a process's cgroup waits for a lock of the kernel's.
    if (request.has_pid())
      answer_on(lookups_, "lookups", call, [this, request, call] { answer(request, *call); });
    else
      answer(request, *call);
  });
  serve_search(handlers, kPlan, links_->plan);
  serve_search(handlers, kCheckProfiles, links_->profiles);
  serve_search(handlers, kPlanRunning, links_->plan_running);
  rpc::serve(handlers, kPreviewRelease, [this](const auto& pods, const rpc::CallPtr& call) {
    links_->release(pods, true, respond_to(call));
  });
  add_changes(handlers, refusal);
  rpc::serve(handlers, kGetHistory,
             [this](const v1::GetHistoryRequest& request, const rpc::CallPtr& call) {
               links_->history(request, respond_to(call));
             });
}

// Calls that come together share one reply. It is soon made again, since it has the sources' ages.
rpc::Bytes NodeService::node_reply() {
  const auto agent_state = views_->latest();
  const TimePoint now = Clock::now();
  const std::lock_guard lock(reply_mutex_);
  if (reply_is_of_ != agent_state->published ||
      now - reply_made_at_ > std::chrono::milliseconds(100)) {
    reply_ = rpc::serialise(to_message(agent_state->node, now));
    reply_is_of_ = agent_state->published;
    reply_made_at_ = now;
  }
  return reply_;
}

void NodeService::add_changes(rpc::Handlers& handlers, const absl::Status& refusal) {
  using namespace methods::node_service;
  const auto serve = [&](auto method, auto change) {
    rpc::serve(handlers, method, [refusal, change](const auto& request, const rpc::CallPtr& call) {
      if (refusal.ok())
        change(request, call);
      else
        call->finish(refusal);
    });
  };
  serve(kRelease, [this](const auto&, const rpc::CallPtr& call) {
    links_->release({}, false, respond_to(call));
  });
  serve(kReleasePod, [this](const v1::PodSelection& pod, const rpc::CallPtr& call) {
    if (pod.pod().empty())
      call->finish(absl::InvalidArgumentError("name a pod; the call Release is for all"));
    else
      links_->release(pod, false, respond_to(call));
  });
  serve(kResume, [this](const v1::PodSelection& pods, const rpc::CallPtr& call) {
    links_->resume(pods, respond_to(call));
  });
}

void NodeService::answer(const v1::LookupRequest& request, rpc::Call& call) const {
  const auto agent_state = views_->latest();
  const NodeView& view = *agent_state->node.view;
  const auto response = view.kubelet.known
                            ? look_up(agent_state->node, root_, request)
                            : absl::UnavailableError(kubelet_error(agent_state->node));
  rpc::respond(call, response);
}

}  // namespace berth
