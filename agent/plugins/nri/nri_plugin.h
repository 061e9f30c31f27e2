#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "agent/allocate/events.h"
#include "base/os/host_root.h"
#include "base/os/worker.h"

namespace berth {

// The path of NRI's socket, or a failure if it is not there. `setting` is empty for the usual one.
absl::StatusOr<std::string> find_nri_socket(const HostRoot& root, const std::string& setting);

// Berth as an external NRI plugin: holds one connection at a time, on a thread that starts with the
// first. The Allocator says when to connect.
class NriPlugin {
 public:
  explicit NriPlugin(allocate::PostEvent post) : post_(std::move(post)) {}
  NriPlugin(const NriPlugin&) = delete;
  NriPlugin& operator=(const NriPlugin&) = delete;
  ~NriPlugin() { stop(); }

  // These two do not block. Each connect() ends with one NriDisconnected.
  void connect(const std::string& socket);
  void disconnect();
  // Disconnects for good, and waits for the thread. It is safe from any thread.
  void stop();

 private:
  void serve(const std::string& socket, const std::stop_token& end);

  allocate::PostEvent post_;
  std::string last_failure_;  // The worker's own.

  std::mutex mutex_;  // For the rest.
  std::stop_source end_connection_;
  std::unique_ptr<Worker> worker_ = std::make_unique<Worker>("berth-nri");  // Null once stopped.
};

}  // namespace berth
