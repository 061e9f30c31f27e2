#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/plugins/device/plugin_answers.h"
#include "base/os/unix_socket.h"
#include "base/rpc/server.h"

namespace berth {

// One resource's socket and its registration. Device plugin calls do not name the resource, so each
// resource needs its own socket.
class PluginEndpoint {
 public:
  PluginEndpoint(const std::string& directory, std::string resource, PluginAnswers answers);
  PluginEndpoint(const PluginEndpoint&) = delete;
  PluginEndpoint& operator=(const PluginEndpoint&) = delete;
  ~PluginEndpoint();

  static bool is_socket_name(std::string_view name);

  // Serves and registers again if the kubelet has lost this plugin, and sends the device list if it
  // has changed. Call this about once a second. It blocks while the kubelet calls back.
  // `is_contested` says that another plugin has the resource's name.
  absl::Status keep_registered(bool is_contested, const std::stop_token& stop);

 private:
  struct Stream {
    rpc::CallPtr call;
    std::optional<std::string> sent;
  };

  absl::Status join(const std::stop_token& stop);
  [[nodiscard]] rpc::Handlers handlers();
  // False if no stream is open.
  bool send_list();
  void resend_list_if_foreign(const allocate::DeviceIdList& ids);

  std::string kubelet_path_;
  std::string path_;
  std::string resource_;
  PluginAnswers answers_;

  std::optional<FileIdentity> kubelet_;  // The kubelet socket of the last attempt.
  std::optional<FileIdentity> own_;
  absl::Status status_;
  int attempts_ = 0;        // Registrations since a stream last stayed open.
  bool displaced_ = false;  // Another plugin has taken the name since Berth registered.
  TimePoint joined_;
  TimePoint next_attempt_;

  std::mutex mutex_;
  std::vector<Stream> streams_;
  bool awaits_stream_ = false;
  std::unique_ptr<rpc::Server> server_;
};

}  // namespace berth
