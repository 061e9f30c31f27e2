#include "agent/serve/pod_resources_service.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/serve/pod_replies.h"
#include "base/rpc/handler.h"
#include "base/status.h"
#include "base/text.h"
#include "protos/methods.h"
#include "protos/podresources.h"

namespace berth {
namespace {

absl::Status settling() {
  return absl::UnavailableError(
      "kubelet: settling after a restart, and its lists are still incomplete");
}

}  // namespace

void PodResourcesService::add(rpc::Handlers& handlers, const std::function<void(Request)>& handle) {
  const auto serve_whole = [&](auto method, Question question) {
    rpc::serve(handlers, method, [handle, question](const auto&, const rpc::CallPtr& call) {
      handle({.question = question, .call = call});
    });
  };
  serve_whole(methods::pod_resources::kList, Question::kList);
  // Older exporters still ask for this.
  serve_whole(methods::pod_resources::kAlphaList, Question::kList);
  serve_whole(methods::pod_resources::kGetAllocatableResources, Question::kAllocatable);
  rpc::serve(
      handlers, methods::pod_resources::kGet,
      [handle](const podresources::GetPodResourcesRequest& request, const rpc::CallPtr& call) {
        // No real name is this long, and the request may have to be kept while it waits for a read.
        constexpr std::size_t kLongest = 1024;
        handle({.question = Question::kGet,
                .namespace_name = request.pod_namespace().substr(0, kLongest),
                .pod = request.pod_name().substr(0, kLongest),
                .call = call});
      });
}

void PodResourcesService::add_cached(rpc::Handlers& handlers) {
  add(handlers, [this](Request request) { answer_cached(std::move(request)); });
}

void PodResourcesService::add_fresh(rpc::Handlers& handlers) {
  add(handlers, [this](Request request) { wait_for_read(std::move(request)); });
}

void PodResourcesService::answer_cached(Request request) {
  const auto agent_state = views_->latest();
  const NodeView& view = *agent_state->node.view;
  if (!view.kubelet.known) {
    request.call->finish(absl::UnavailableError(kubelet_error(agent_state->node)));
  } else if (request.question != Question::kGet) {
    request.call->reply(whole_reply(request.question, view));
  } else if (const PodView* pod = find_listed(view, request.namespace_name, request.pod)) {
    request.call->reply(rpc::share(get_reply(view, *pod)));
  } else {
    wait_for_read(std::move(request));
  }
}

void PodResourcesService::wait_for_read(Request request) {
  {
    const std::lock_guard lock(waiting_mutex_);
    if (waiting_.size() >= kMaxWaiting) {
      request.call->finish(absl::UnavailableError(
          fmt::format("{} callers are already waiting for the kubelet", kMaxWaiting)));
      return;
    }
    request.arrived = Clock::now();
    waiting_.push_back(std::move(request));
  }
  request_read_();
}

std::vector<PodResourcesService::Request> PodResourcesService::take_waiting(
    TimePoint arrived_before) {
  std::vector<Request> taken;
  const std::lock_guard lock(waiting_mutex_);
  while (!waiting_.empty() && waiting_.front().arrived <= arrived_before) {
    taken.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
  return taken;
}

void PodResourcesService::read_finished(TimePoint began, bool has_list,
                                        const absl::Status& status) {
  const auto agent_state = views_->latest();
  std::vector<Request> again;
  for (Request& request : take_waiting(began)) {
    if (request.question == Question::kAllocatable ? status.ok() : has_list) {
      request.call->reply(fresh_reply(request, *agent_state->node.view));
    } else if (absl::IsResourceExhausted(status) &&
               began - request.arrived < std::chrono::seconds(1)) {
      // The kubelet's throttling passes quickly, so retry. It happens when many pods start, which
      // is also when callers ask.
      again.push_back(std::move(request));
    } else {
      request.call->finish(absl::UnavailableError("kubelet: " + message_of(status)));
    }
  }
  if (again.empty()) return;
  {
    const std::lock_guard lock(waiting_mutex_);
    waiting_.insert(waiting_.begin(), again.begin(), again.end());
  }
  request_read_();
}

void PodResourcesService::give_up_before(TimePoint time) {
  for (const Request& request : take_waiting(time)) {
    request.call->finish(absl::UnavailableError(kubelet_error(views_->latest()->node)));
  }
}

// Unconfirmed data from before a kubelet restart is not from this read, so it is never served as
// fresh.
absl::StatusOr<rpc::Bytes> PodResourcesService::fresh_reply(const Request& request,
                                                            const NodeView& view) {
  if (!view.kubelet.known) return absl::UnavailableError("kubelet: the read took too long");
  const bool complete = std::ranges::none_of(view.pods, &PodView::unconfirmed);
  if (request.question == Question::kGet) {
    const PodView* pod = find_listed(view, request.namespace_name, request.pod);
    if (pod != nullptr && !pod->unconfirmed) return rpc::share(get_reply(view, *pod));
    if (view.kubelet.settling) return settling();
    return absl::NotFoundError(fmt::format("pod {} in namespace {} not found", excerpt(request.pod),
                                           excerpt(request.namespace_name)));
  }
  if (request.question == Question::kList ? !complete
                                          : view.allocatable && view.allocatable->unconfirmed) {
    return settling();
  }
  return whole_reply(request.question, view);
}

// Serialised on first use, once for each revision.
absl::StatusOr<rpc::Bytes> PodResourcesService::whole_reply(Question question,
                                                            const NodeView& view) {
  if (question == Question::kAllocatable && !view.allocatable) {
    return absl::UnavailableError(
        "kubelet: it has not said what is allocatable; before 1.23 it may not");
  }
  const std::lock_guard lock(cache_mutex_);
  if (std::exchange(cached_revision_, view.revision) != view.revision)
    list_ = allocatable_ = nullptr;
  rpc::Bytes& reply = question == Question::kList ? list_ : allocatable_;
  if (!reply)
    reply = rpc::share(question == Question::kList ? list_reply(view) : allocatable_reply(view));
  return reply;
}

}  // namespace berth
