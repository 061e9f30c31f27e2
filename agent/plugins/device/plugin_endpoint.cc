#include "agent/plugins/device/plugin_endpoint.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "agent/plugins/device/device_messages.h"
#include "base/backoff.h"
#include "base/os/log.h"
#include "base/rpc/client.h"
#include "base/rpc/handler.h"
#include "base/status.h"
#include "protos/methods.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostStreams = 8;
constexpr std::size_t kSocketNameSize = std::string_view("berth-01234567.sock").size();

v1beta1::DevicePluginOptions plugin_options() {
  // PreStartContainer is not required: a container must be able to restart while Berth is down.
  v1beta1::DevicePluginOptions options;
  options.set_get_preferred_allocation_available(true);
  return options;
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  const auto identity = identify(path);
  return identity.ok() ? std::optional(*identity) : std::nullopt;
}

}  // namespace

PluginEndpoint::PluginEndpoint(const std::string& directory, std::string resource,
                               PluginAnswers answers)
    : kubelet_path_(directory + "/kubelet.sock"),
      path_(fmt::format("{}/berth-{:08x}.sock", directory,
                        XXH32(resource.data(), resource.size(), 0))),
      resource_(std::move(resource)),
      answers_(std::move(answers)) {}

PluginEndpoint::~PluginEndpoint() {
  server_.reset();
  remove_stale_socket(path_).IgnoreError();
}

bool PluginEndpoint::is_socket_name(std::string_view name) {
  return name.starts_with("berth-") && name.ends_with(".sock") && name.size() == kSocketNameSize;
}

rpc::Handlers PluginEndpoint::handlers() {
  rpc::Handlers handlers;
  rpc::serve(
      handlers, methods::device_plugin::kGetDevicePluginOptions,
      [](const auto&, const rpc::CallPtr& call) { call->reply(rpc::serialise(plugin_options())); });
  rpc::serve(handlers, methods::device_plugin::kListAndWatch,
             [this](const auto&, const rpc::CallPtr& call) {
               {
                 const std::lock_guard lock(mutex_);
                 if (streams_.size() == kMostStreams) {
                   call->finish(absl::ResourceExhaustedError("too many streams are open"));
                   return;
                 }
                 streams_.push_back({.call = call});
                 awaits_stream_ = false;
               }
               send_list();
             });
  rpc::serve(handlers, methods::device_plugin::kGetPreferredAllocation,
             [this](const auto& request, const rpc::CallPtr& call) {
               for (const auto& choice : to_choices(request))
                 resend_list_if_foreign(choice.available);
               answers_.prefer(request, call);
             });
  rpc::serve(handlers, methods::device_plugin::kAllocate,
             [this](const auto& request, const rpc::CallPtr& call) {
               for (const auto& ids : to_id_lists(request)) resend_list_if_foreign(ids);
               answers_.allocate(request, call);
             });
  rpc::serve(handlers, methods::device_plugin::kPreStartContainer,
             [this](const auto& request, const rpc::CallPtr& call) {
               const absl::Status status =
                   answers_.pre_start({request.device_ids().begin(), request.device_ids().end()});
               call->reply(status.ok() ? absl::StatusOr<rpc::Bytes>(rpc::share("")) : status);
             });
  return handlers;
}

bool PluginEndpoint::send_list() {
  const std::lock_guard lock(mutex_);
  std::erase_if(streams_, [](const Stream& stream) { return stream.call->closed(); });
  if (streams_.empty()) return false;
  const std::string list = answers_.list().SerializeAsString();
  for (Stream& stream : streams_) {
    // Each message makes the kubelet rewrite its checkpoint.
    if (!stream.call->busy() && std::exchange(stream.sent, list) != list)
      stream.call->send(rpc::share(list));
  }
  return true;
}

// When another plugin of this name leaves, a kubelet that tracks plugins by socket sends the calls
// here again, but keeps the other's devices until it gets a list.
void PluginEndpoint::resend_list_if_foreign(const allocate::DeviceIdList& ids) {
  if (std::ranges::all_of(
          ids, [](const std::string& id) { return is_own_id(id) || CpuToken::parse(id); }))
    return;
  {
    const std::lock_guard lock(mutex_);
    for (Stream& stream : streams_) stream.sent.reset();
  }
  send_list();
}

absl::Status PluginEndpoint::join(const std::stop_token& stop) {
  // End the old streams first: when a stream ends, the kubelet drops whichever plugin has the
  // resource name at that moment.
  server_.reset();
  {
    const std::lock_guard lock(mutex_);
    streams_.clear();
    awaits_stream_ = true;
  }
  ASSIGN_OR_RETURN(const auto kubelet, rpc::Client::connect(kubelet_path_, {.stop = stop}));
  // A kubelet that started since keep_registered() checked must not count as a second restart.
  kubelet_ = identity_of(kubelet_path_);
  ASSIGN_OR_RETURN(server_, rpc::Server::start(path_, handlers()));
  own_ = identity_of(path_);
  v1beta1::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(base_name(path_));
  request.set_resource_name(resource_);
  *request.mutable_options() = plugin_options();
  return with_context(kubelet->ask(methods::device_plugin::kRegister, request, 15s).status(),
                      "the kubelet does not register it");
}

absl::Status PluginEndpoint::keep_registered(bool is_contested, const std::stop_token& stop) {
  // The kubelet would mistake Berth's device list for the other plugin's.
  displaced_ = displaced_ || is_contested;
  if (is_contested) return absl::OkStatus();
  const TimePoint now = Clock::now();
  const bool streaming = !displaced_ && send_list();
  const std::optional<FileIdentity> kubelet = identity_of(kubelet_path_);
  const bool restarted = std::exchange(kubelet_, kubelet) != kubelet;
  if (restarted || (streaming && now - joined_ > 10s)) {
    attempts_ = 0;
    next_attempt_ = now;
  }
  bool waiting = false;
  {
    const std::lock_guard lock(mutex_);
    waiting = !displaced_ && awaits_stream_ && status_.ok() && now - joined_ < 10s;
  }
  if (!restarted && server_ && own_ == identity_of(path_) && (streaming || waiting))
    return absl::OkStatus();
  if (now < next_attempt_) return status_;

  displaced_ = false;

  status_ = with_context(join(stop), resource_);
  joined_ = Clock::now();
  next_attempt_ = joined_ + Backoff{500ms, 16s}.after(++attempts_);
  if (status_.ok()) log::info("offering " + resource_);
  return status_;
}

}  // namespace berth
