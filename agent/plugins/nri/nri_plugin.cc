#include "agent/plugins/nri/nri_plugin.h"

#include "agent/plugins/nri/connection.h"
#include "base/os/files.h"
#include "base/os/log.h"
#include "base/os/threads.h"
#include "base/status.h"

namespace berth {

absl::StatusOr<std::string> find_nri_socket(const HostRoot& root, const std::string& setting) {
  const std::string usual = exists(root.resolve("/var/run/nri")) ? "/var/run/nri" : "/run/nri";
  std::string socket = setting.empty() ? root.resolve(usual) + "/nri.sock" : setting;
  RETURN_IF_ERROR(identify(socket).status());
  return socket;
}

void NriPlugin::connect(const std::string& socket) {
  const std::lock_guard lock(mutex_);
  if (!worker_) return;
  end_connection_ = std::stop_source();
  const absl::Status started = catch_exceptions("starting a thread", [&] {
    worker_->submit([this, socket, end = end_connection_.get_token()] { serve(socket, end); });
  });
  if (!started.ok()) post_(allocate::NriDisconnected{started});
}

void NriPlugin::disconnect() {
  const std::lock_guard lock(mutex_);
  end_connection_.request_stop();
}

void NriPlugin::stop() {
  std::unique_ptr<Worker> worker;  // Destroyed last, without the lock.
  const std::lock_guard lock(mutex_);
  end_connection_.request_stop();
  worker = std::move(worker_);
}

void NriPlugin::serve(const std::string& socket, const std::stop_token& end) {
  const auto post = [&](allocate::Event event) {
    if (std::holds_alternative<allocate::NriConnected>(event)) {
      last_failure_.clear();
      log::info("NRI is connected");
    }
    post_(std::move(event));
  };
  absl::Status ended;
  ended.Update(catch_exceptions("NRI", [&] { ended = serve_nri(socket, post, end); }));
  if (!absl::IsCancelled(ended) &&
      std::exchange(last_failure_, message_of(ended)) != message_of(ended))
    log::warning("NRI is not connected, so containers are pinned only after they start: " +
                 last_failure_);
  post_(allocate::NriDisconnected{ended});
}

}  // namespace berth
