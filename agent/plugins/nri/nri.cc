#include "agent/plugins/nri/nri.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "agent/plugins/nri/messages.h"
#include "base/os/unix_socket.h"
#include "base/status.h"
#include "ttrpc/session.h"

namespace berth {
namespace {

namespace api = nri::pkg::api::v1alpha1;
using namespace std::chrono_literals;

constexpr std::uint32_t kRuntimeChannel = 2;

struct EventKind {
  int number;
  std::string_view method;
};

// Those that Berth subscribes to. Every version knows them.
constexpr std::array<EventKind, 8> kEvents = {{{1, "RunPodSandbox"},
                                               {2, "StopPodSandbox"},
                                               {3, "RemovePodSandbox"},
                                               {4, "CreateContainer"},
                                               {7, "PostStartContainer"},
                                               {9, "PostUpdateContainer"},
                                               {10, "StopContainer"},
                                               {11, "RemoveContainer"}}};

class NriConnection {
 public:
  NriConnection(Descriptor socket, NriHandler& handler)
      : socket_(std::move(socket)), handler_(&handler) {}

  absl::Status run(const std::function<bool()>& interrupted) {
    api::RegisterPluginRequest registration;
    registration.set_plugin_name("berth");
    registration.set_plugin_idx("40");
    session_.call({.channel = kRuntimeChannel,
                   .service = "nri.pkg.api.v1alpha1.Runtime",
                   .method = "RegisterPlugin",
                   .payload = registration.SerializeAsString()});
    const TimePoint deadline = Clock::now() + 30s;
    while (!interrupted()) {
      RETURN_IF_ERROR(flush());
      if (!synchronised_ && Clock::now() > deadline)
        return absl::DeadlineExceededError("the runtime did not synchronise");
      RETURN_IF_ERROR(read_some());
      while (const auto message = session_.next())
        RETURN_IF_ERROR(std::visit([&](const auto& one) { return take(one); }, *message));
      if (!session_.error().empty()) return absl::DataLossError(session_.error());
    }
    return absl::CancelledError("no longer wanted");
  }

 private:
  absl::Status read_some() {
    constexpr Duration kSlice = 100ms;
    const TimePoint before = Clock::now();
    pollfd watched{.fd = socket_.get(), .events = POLLIN, .revents = 0};
    if (::poll(&watched, 1, kSlice / 1ms) <= 0) {
      quiet_at_ = before;
      return absl::OkStatus();
    }
    std::array<char, 64 * kKiB> buffer;  // NOLINT(*-member-init): read() fills it.
    const ssize_t count = ::read(socket_.get(), buffer.data(), buffer.size());
    if (count == 0) return absl::UnavailableError("the runtime closed the connection");
    if (count < 0)
      return errno == EAGAIN || errno == EINTR ? absl::OkStatus() : errno_status("read");
    session_.receive({buffer.data(), static_cast<std::size_t>(count)});
    return absl::OkStatus();
  }

  absl::Status flush() {
    const std::string output = session_.take_output();
    for (std::string_view rest = output; !rest.empty();) {
      const ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EAGAIN && errno != EINTR) return errno_status("write");
      pollfd watched{.fd = socket_.get(), .events = POLLOUT, .revents = 0};
      if (count < 0 && ::poll(&watched, 1, 1000) == 0)
        return absl::DeadlineExceededError("the runtime does not read");
      rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
    return absl::OkStatus();
  }

  // The runtime leaves the connection open after refusing.
  static absl::Status take(const ttrpc::Response& response) {
    return response.code == 0 ? absl::OkStatus()
                              : absl::PermissionDeniedError("the runtime refused the plugin: " +
                                                            excerpt(response.message));
  }

  absl::Status take(const ttrpc::Request& request) {
    if (request.method == "Synchronize") return synchronise(request);
    session_.reply(request, answer(request));
    return flush();
  }

  absl::Status synchronise(const ttrpc::Request& request) {
    // One budget serves all chunks, and it started no earlier than the socket was last quiet.
    if (!sync_deadline_)
      sync_deadline_ =
          quiet_at_ + (request.timeout > 0s ? std::min<Duration>(request.timeout, 1h) : 2s);
    api::SynchronizeRequest chunk;
    if (!chunk.ParseFromString(request.payload))
      return absl::DataLossError("Synchronize is malformed");
    constexpr int kMostEntries = 50'000;
    const bool more = chunk.more();
    gathered_.add(chunk);
    if (gathered_.size() > kMostEntries)
      return absl::OutOfRangeError("Synchronize has more than 50,000 pods and containers");
    if (!more) handler_->synchronise(std::exchange(gathered_, {}).containers());
    api::SynchronizeResponse response;
    response.set_more(more);
    session_.reply(request, {.payload = response.SerializeAsString()});
    RETURN_IF_ERROR(flush());
    if (more) return absl::OkStatus();
    // After a late reply, containerd 1.7 keeps the connection open and never sends an event.
    if (Clock::now() + 100ms > *sync_deadline_)
      return absl::DeadlineExceededError("the synchronisation may have been too late");
    synchronised_ = true;
    handler_->connected();
    return absl::OkStatus();
  }

  ttrpc::Response answer(const ttrpc::Request& request) {
    if (request.method == "Configure") {
      api::ConfigureResponse response;
      for (const EventKind& kind : kEvents)
        response.set_events(response.events() | (1 << (kind.number - 1)));
      return {.payload = response.SerializeAsString()};
    }
    if (request.method == "Shutdown") return {};
    if (request.method == "StateChange") {
      api::StateChangeEvent change;
      const bool parsed = change.ParseFromString(request.payload);
      const auto* kind = std::ranges::find(kEvents, change.event(), &EventKind::number);
      return parsed && kind != kEvents.end()
                 ? handle(kind->method, change.pod(), change.container())
                 : ttrpc::Response();
    }
    if (std::ranges::count(kEvents, request.method, &EventKind::method) == 0)
      return {.code = ttrpc::kUnimplemented, .message = "unknown method"};
    // An error would fail the pod. One that we cannot read is left to be adopted.
    api::Event event;
    return event.ParseFromString(request.payload)
               ? handle(request.method, event.pod(), event.container())
               : ttrpc::Response();
  }

  ttrpc::Response handle(std::string_view method, const api::PodSandbox& pod,
                         const api::Container& container) {
    if (method == "CreateContainer") {
      const auto adjustment = handler_->create(to_spec(pod, container));
      if (adjustment.ok()) return {.payload = to_message(*adjustment).SerializeAsString()};
      return {.code = static_cast<int>(adjustment.status().code()),
              .message = printable(message_of(adjustment.status()))};
    }
    if (method == "RunPodSandbox") handler_->pod_started(pod.uid());
    if (method == "StopPodSandbox" || method == "RemovePodSandbox") handler_->pod_stopped(pod.id());
    if (method == "PostStartContainer") handler_->started(container.id());
    if (method == "PostUpdateContainer") handler_->updated(to_spec(pod, container));
    if (method == "StopContainer" || method == "RemoveContainer") handler_->stopped(container.id());
    return {};
  }

  Descriptor socket_;
  NriHandler* handler_;
  ttrpc::Session session_;
  TimePoint quiet_at_ = Clock::now();
  std::optional<TimePoint> sync_deadline_;
  Synchronisation gathered_;
  bool synchronised_ = false;
};

}  // namespace

absl::Status serve_nri(const std::string& socket, NriHandler& handler,
                       const std::function<bool()>& interrupted) {
  ASSIGN_OR_RETURN(Descriptor connected, connect_socket(socket));
  return NriConnection(std::move(connected), handler).run(interrupted);
}

bool is_safe_to_connect(std::string_view runtime, std::string_view version) {
  // "v1.7.23-k3s2", "1.7.24~ds1"
  if (version.starts_with('v')) version.remove_prefix(1);
  std::vector<int> numbers;
  for (const std::string_view part :
       split(version.substr(0, version.find_first_not_of("0123456789.")), '.'))
    numbers.push_back(parse_number<int>(part).value_or(0));
  if (runtime == "containerd") return numbers >= std::vector{1, 7, 20};
  return runtime == "cri-o" && numbers >= std::vector{1, 31};
}

}  // namespace berth
