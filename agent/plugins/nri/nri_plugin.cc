#include "agent/plugins/nri/nri_plugin.h"

#include <fmt/format.h>

#include "agent/plugins/nri/connection.h"
#include "base/backoff.h"
#include "base/os/log.h"
#include "base/os/threads.h"
#include "base/status.h"
#include "providers/runtime/runtime_details.h"

namespace berth {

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

void NriPlugin::configure(const allocate::UseNri& wanted) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  wanted_ = wanted;
  end_connection_.request_stop();
  waiter_.wake();
  if (!thread_.joinable())
    thread_ = start_thread("berth-nri", [this](const std::stop_token& stop) { run(stop); });
}

void NriPlugin::reconnect() {
  const std::lock_guard lock(mutex_);
  end_connection_.request_stop();
}

void NriPlugin::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  thread_ = {};
}

void NriPlugin::run(const std::stop_token& stop) {
  constexpr Backoff kReconnect{std::chrono::milliseconds(50), std::chrono::seconds(1)};
  for (int failures = 0; !stop.stop_requested();) {
    std::unique_lock lock(mutex_);
    const allocate::UseNri wanted = wanted_;
    std::stop_source end = end_connection_ = std::stop_source();
    lock.unlock();
    TimePoint next = TimePoint::max();
    if (!wanted.runtime_socket.empty()) {
      const std::stop_callback end_on_stop(stop, [&] { end.request_stop(); });
      failures = connect_and_serve(wanted, end.get_token()) ? 1 : std::min(failures + 1, 100);
      next = Clock::now() + kReconnect.after(failures);
    }
    waiter_.wait_until(stop, next);
  }
}

bool NriPlugin::connect_and_serve(const allocate::UseNri& wanted, const std::stop_token& stop) {
  if (!has_safe_runtime(wanted.runtime_socket, stop)) return false;
  std::string socket = wanted.nri_socket;
  if (socket.empty())
    socket = root_.resolve(exists(root_.resolve("/var/run/nri")) ? "/var/run/nri" : "/run/nri") +
             "/nri.sock";

  bool connected = false;
  const auto post = [&](allocate::Event event) {
    if (std::holds_alternative<allocate::NriConnected>(event)) {
      connected = true;
      last_failure_.clear();
      log::info("NRI is connected");
    }
    post_(std::move(event));
  };
  absl::Status ended;
  ended.Update(catch_exceptions("NRI", [&] { ended = serve_nri(socket, post, stop); }));
  if (connected) post_(allocate::NriDisconnected{});
  if (!absl::IsCancelled(ended) &&
      std::exchange(last_failure_, message_of(ended)) != message_of(ended))
    log::warning("NRI is not connected, so containers are pinned only after they start: " +
                 last_failure_);
  return connected;
}

// A runtime with a new socket has restarted, perhaps as another version.
bool NriPlugin::has_safe_runtime(const std::string& runtime_socket, const std::stop_token& stop) {
  const auto endpoint = first_endpoint({runtime_socket});
  if (!endpoint.ok()) return false;
  if (checked_runtime_ == *endpoint) return runtime_is_safe_;
  RuntimeDetails details(stop);
  if (!details.open(runtime_socket).ok()) return false;
  const auto runtime = details.version();
  if (!runtime.ok()) return false;
  checked_runtime_ = *endpoint;
  runtime_is_safe_ = is_safe_to_connect(runtime->name, runtime->version);
  if (!runtime_is_safe_)
    log::warning(
        fmt::format("connecting to the NRI of {} {} could deadlock it, so containers are "
                    "pinned only after they start",
                    runtime->name, runtime->version));
  return runtime_is_safe_;
}

}  // namespace berth
