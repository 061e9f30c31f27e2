#include "agent/plugins/nri/connection.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>

#include "agent/plugins/nri/nri_messages.h"
#include "base/os/log.h"
#include "base/os/unix_socket.h"
#include "base/os/waiter.h"
#include "base/rpc/parse_lenient.h"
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
constexpr std::array<EventKind, 9> kEvents = {{{1, "RunPodSandbox"},
                                               {2, "StopPodSandbox"},
                                               {3, "RemovePodSandbox"},
                                               {4, "CreateContainer"},
                                               {5, "PostCreateContainer"},
                                               {7, "PostStartContainer"},
                                               {9, "PostUpdateContainer"},
                                               {10, "StopContainer"},
                                               {11, "RemoveContainer"}}};

class NriConnection {
 public:
  NriConnection(Descriptor socket, allocate::PostEvent post, std::stop_token stop)
      : socket_(std::move(socket)), post_(std::move(post)), stop_(std::move(stop)) {}

  absl::Status run() {
    api::RegisterPluginRequest registration;
    registration.set_plugin_name("berth");
    registration.set_plugin_idx("40");
    session_.call({.channel = kRuntimeChannel,
                   .service = "nri.pkg.api.v1alpha1.Runtime",
                   .method = "RegisterPlugin",
                   .payload = registration.SerializeAsString()});
    // The wait for Synchronize has no limit: a runtime that holds it back goes on holding up pods
    // after a hang-up, and a second connection would only queue behind the first.
    while (!stop_.stop_requested()) {
      RETURN_IF_ERROR(flush());
      RETURN_IF_ERROR(read_some());
      while (const auto message = session_.next())
        RETURN_IF_ERROR(std::visit([&](const auto& one) { return take(one); }, *message));
      if (!session_.error().empty()) return absl::DataLossError(session_.error());
    }
    return absl::CancelledError("no longer wanted");
  }

 private:
  absl::Status read_some() {
    // Until the runtime has synchronised, short waits keep track of when the socket was last quiet.
    const TimePoint before = Clock::now();
    waiter_.wait_until(stop_, synchronised_ ? TimePoint::max() : before + 100ms, {socket_.get()});
    std::array<char, 64 * kKiB> buffer;  // NOLINT(*-member-init): read() fills it.
    const ssize_t count = ::read(socket_.get(), buffer.data(), buffer.size());
    if (count == 0) return absl::UnavailableError("the runtime closed the connection");
    if (count < 0 && errno != EAGAIN && errno != EINTR) return errno_status("read");
    if (count < 0) {
      quiet_at_ = before;
      return absl::OkStatus();
    }
    received_at_ = Clock::now();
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
    if (!rpc::parse_lenient(request.payload, chunk))
      return absl::DataLossError("Synchronize is malformed");
    constexpr int kMostEntries = 50'000;
    const bool more = chunk.more();
    gathered_.add(chunk);
    if (gathered_.size() > kMostEntries)
      return absl::OutOfRangeError("Synchronize has more than 50,000 pods and containers");
    api::SynchronizeResponse response;
    response.set_more(more);
    session_.reply(request, {.payload = response.SerializeAsString()});
    RETURN_IF_ERROR(flush());
    if (more) return absl::OkStatus();
    // After a late reply, containerd 1.7 keeps the connection open and never sends an event.
    if (Clock::now() + 100ms > *sync_deadline_)
      return absl::DeadlineExceededError("the synchronisation may have been too late");
    synchronised_ = true;
    post_(allocate::NriConnected{std::exchange(gathered_, {}).containers()});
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
      const bool parsed = rpc::parse_lenient(request.payload, change);
      const auto* kind = std::ranges::find(kEvents, change.event(), &EventKind::number);
      return parsed && kind != kEvents.end()
                 ? handle(kind->method, change.pod(), change.container())
                 : ttrpc::Response();
    }
    if (std::ranges::count(kEvents, request.method, &EventKind::method) == 0)
      return {.code = ttrpc::kUnimplemented, .message = "unknown method"};
    // An error would fail the pod. So a request that does not parse is answered with OK: the
    // container starts unpinned, and is pinned later through CRI.
    api::Event event;
    return rpc::parse_lenient(request.payload, event)
               ? handle(request.method, event.pod(), event.container())
               : ttrpc::Response();
  }

  ttrpc::Response handle(std::string_view method, const api::PodSandbox& pod,
                         const api::Container& container) {
    if (method == "CreateContainer") return create(to_spec(pod, container));
    if (method == "RunPodSandbox") post_(allocate::PodStarted{pod.uid()});
    if (method == "StopPodSandbox" || method == "RemovePodSandbox")
      post_(allocate::PodStopped{pod.id()});
    if (method == "PostCreateContainer")
      post_(allocate::ContainerStateChanged{container.id(), ContainerState::kCreated});
    if (method == "PostStartContainer")
      post_(allocate::ContainerStateChanged{container.id(), ContainerState::kRunning});
    if (method == "PostUpdateContainer") post_(allocate::ContainerResized{to_spec(pod, container)});
    if (method == "StopContainer" || method == "RemoveContainer")
      post_(allocate::ContainerStateChanged{container.id(), ContainerState::kExited});
    return {};
  }

  ttrpc::Response create(RuntimeSpec container) {
    const auto answer = std::make_shared<std::promise<absl::StatusOr<Adjustment>>>();
    auto answered = answer->get_future();
    post_(allocate::CreateContainer{.container = std::move(container),
                                    .arrived = received_at_,
                                    .reply = [answer](absl::StatusOr<Adjustment> reply) {
                                      answer->set_value(std::move(reply));
                                    }});
    // The Allocator keeps its deadline itself. This covers its thread being busy or stuck: a late
    // answer would make the runtime drop the connection. The container then starts unpinned.
    if (answered.wait_until(received_at_ + allocate::CreateContainer::kDeadline + 250ms) !=
        std::future_status::ready) {
      log::warning("the allocator did not answer in time, so a container starts unpinned");
      return {};
    }
    const absl::StatusOr<Adjustment> adjustment = answered.get();
    if (adjustment.ok()) return {.payload = to_message(*adjustment).SerializeAsString()};
    return {.code = static_cast<int>(adjustment.status().code()),
            .message = printable(message_of(adjustment.status()))};
  }

  Descriptor socket_;
  allocate::PostEvent post_;
  std::stop_token stop_;
  Waiter waiter_;
  ttrpc::Session session_;
  TimePoint received_at_;
  TimePoint quiet_at_ = Clock::now();
  std::optional<TimePoint> sync_deadline_;
  Synchronisation gathered_;
  bool synchronised_ = false;
};

}  // namespace

absl::Status serve_nri(const std::string& socket, const allocate::PostEvent& post,
                       const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Descriptor connected, connect_socket(socket));
  return NriConnection(std::move(connected), post, stop).run();
}

}  // namespace berth
