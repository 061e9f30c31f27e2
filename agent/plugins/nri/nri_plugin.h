#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "agent/allocate/events.h"
#include "base/os/host_root.h"
#include "base/os/unix_socket.h"
#include "base/os/waiter.h"

namespace berth {

// With an NRI library before 0.6.1, a plugin that registers while a container starts can deadlock
// the runtime. False for those, and for a runtime that Berth does not know.
bool is_safe_to_connect(std::string_view runtime, std::string_view version);

// Berth as an external NRI plugin: keeps a connection up for as long as the Allocator wants one, on
// a thread that starts when it first does.
class NriPlugin {
 public:
  NriPlugin(HostRoot root, allocate::PostEvent post)
      : root_(std::move(root)), post_(std::move(post)) {}

  // These two do not block.
  void configure(const allocate::UseNri& wanted);
  void reconnect();
  // Disconnects for good, and waits for the thread.
  void stop();

 private:
  void run(const std::stop_token& stop);
  // Tells whether the runtime got as far as sending events.
  bool connect_and_serve(const allocate::UseNri& wanted, const std::stop_token& stop);
  bool has_safe_runtime(const std::string& runtime_socket, const std::stop_token& stop);

  HostRoot root_;
  allocate::PostEvent post_;
  Waiter waiter_;

  std::mutex mutex_;  // For the next three.
  bool stopped_ = false;
  allocate::UseNri wanted_;
  std::stop_source end_connection_;

  // The thread's own.
  std::optional<Endpoint> checked_runtime_;
  bool runtime_is_safe_ = false;
  std::string last_failure_;

  std::jthread thread_;
};

}  // namespace berth
