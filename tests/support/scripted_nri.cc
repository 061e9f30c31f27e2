#include "tests/support/scripted_nri.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

namespace berth::test {
namespace {

bool readable(int descriptor, int milliseconds) {
  pollfd watched{.fd = descriptor, .events = POLLIN, .revents = 0};
  return ::poll(&watched, 1, milliseconds) > 0;
}

}  // namespace

ScriptedNri::ScriptedNri(const std::string& socket, std::mutex& lock,
                         std::function<nri_api::SynchronizeRequest()> state,
                         std::function<bool()> is_stopping)
    : listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      state_(std::move(state)),
      is_stopping_(std::move(is_stopping)) {
  must(make_directories(parent_of(socket)));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  socket.copy(address.sun_path, sizeof address.sun_path - 1);
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), 8) != 0)
    must(errno_status(socket));
  acceptor_ = std::jthread([this, &lock](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const bool has_caller = readable(listener_.get(), 20);
      const std::lock_guard held(lock);
      if (has_caller)
        register_found_plugin(
            Descriptor(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
      if (awaits_stop_ && !is_stopping_()) synchronise();
    }
  });
}

void ScriptedNri::register_found_plugin(Descriptor peer) {
  hang_up();
  peer_ = std::move(peer);
  session_ = {};
  ++connections;
  // As seen on containerd, this comes before the answer to RegisterPlugin.
  const auto configured = call("Configure", "");
  nri_api::ConfigureResponse response;
  if (!configured || !response.ParseFromString(configured->payload)) return;
  events_ = response.events();
  if (events_ == 0 || events_ > 0x7ff) ++violations;
  awaits_stop_ = true;
  if (is_stopping_()) ++stalls;
}

void ScriptedNri::synchronise() {
  awaits_stop_ = false;
  nri_api::SynchronizeRequest state = state_();
  while (chunked && !state.containers().empty()) {
    nri_api::SynchronizeRequest chunk;
    chunk.set_more(true);
    chunk.mutable_containers()->AddAllocated(state.mutable_containers()->ReleaseLast());
    const auto reply = call("Synchronize", chunk.SerializeAsString());
    if (!reply) return;
    if (reply->payload != "\x10\x01") ++violations;  // more: true, and no updates.
  }
  const bool late = std::exchange(late_once, false);
  synchronised_ =
      call("Synchronize", state.SerializeAsString(), late ? 1ns : Duration(2s)) && !late;
}

std::optional<ttrpc::Response> ScriptedNri::call(const std::string& method,
                                                 const std::string& payload, Duration timeout) {
  const auto stream = session_.call({.channel = 1,
                                     .service = "nri.pkg.api.v1alpha1.Plugin",
                                     .method = method,
                                     .payload = payload,
                                     .timeout = timeout});
  const TimePoint deadline = Clock::now() + 2s;
  while (Clock::now() < deadline) {
    const std::string output = session_.take_output();
    if (::send(peer_.get(), output.data(), output.size(), MSG_NOSIGNAL) < 0) break;
    if (!readable(peer_.get(), 20)) continue;
    std::array<char, 65536> buffer;  // NOLINT(*-member-init): read() fills it.
    const ssize_t count = ::read(peer_.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    session_.receive({buffer.data(), static_cast<std::size_t>(count)});
    while (const auto message = session_.next()) {
      if (const auto* response = std::get_if<ttrpc::Response>(&*message);
          response != nullptr && response->stream == stream)
        return *response;
      const auto* request = std::get_if<ttrpc::Request>(&*message);
      if (request == nullptr || request->method != "RegisterPlugin")
        ++violations;
      else
        session_.reply(*request, {});
    }
  }
  hang_up();
  return std::nullopt;
}

std::optional<ttrpc::Response> ScriptedNri::send(const std::string& method, int number,
                                                 const nri_api::Event& event) {
  if (!synchronised_ || (number > 0 && (events_ & (1 << (number - 1))) == 0)) return std::nullopt;
  if (!state_changes || number == 0) return call(method, event.SerializeAsString());
  nri_api::StateChangeEvent change;
  change.set_event(number);
  *change.mutable_pod() = event.pod();
  *change.mutable_container() = event.container();
  return call("StateChange", change.SerializeAsString());
}

}  // namespace berth::test
