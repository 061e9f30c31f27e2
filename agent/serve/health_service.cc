#include "agent/serve/health_service.h"

#include "base/rpc/handler.h"
#include "protos/health.pb.h"
#include "protos/methods.h"

namespace berth {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

constexpr std::size_t kMaxWatchers = 256;

Response health_of(const std::string& service, const ViewStore& views) {
  Response response;
  if (service == "v1.PodResourcesLister") {
    response.set_status(views.latest()->node.view->kubelet.known ? Response::SERVING
                                                                 : Response::NOT_SERVING);
  } else {
    const bool known = service.empty() || service == "berth.v1.NodeService";
    response.set_status(known ? Response::SERVING : Response::SERVICE_UNKNOWN);
  }
  return response;
}

}  // namespace

void HealthService::add(rpc::Handlers& handlers) {
  rpc::serve(handlers, methods::health::kCheck,
             [this](const Request& request, const rpc::CallPtr& call) {
               const Response response = health_of(request.service(), *views_);
               if (response.status() == Response::SERVICE_UNKNOWN) {
                 call->finish(absl::NotFoundError("unknown service"));
               } else {
                 call->reply(rpc::serialise(response));
               }
             });
  rpc::serve(handlers, methods::health::kWatch,
             [this](const Request& request, const rpc::CallPtr& call) {
               {
                 const std::lock_guard lock(mutex_);
                 if (watchers_.size() >= kMaxWatchers) {
                   call->finish(absl::ResourceExhaustedError("too many health watchers"));
                   return;
                 }
                 watchers_.push_back({.service = request.service().substr(0, 256), .call = call});
               }
               refresh();
             });
}

void HealthService::refresh() {
  const std::lock_guard lock(mutex_);
  std::erase_if(watchers_, [](const Watcher& watcher) { return watcher.call->closed(); });
  for (Watcher& watcher : watchers_) {
    const Response response = health_of(watcher.service, *views_);
    if (response.status() == watcher.told || watcher.call->busy()) continue;
    watcher.told = response.status();
    watcher.call->send(rpc::serialise(response));
  }
}

}  // namespace berth
