#pragma once

#include <memory>
#include <thread>

#include "base/http/server.h"
#include "base/os/child.h"
#include "base/os/signals.h"
#include "base/os/temporary_directory.h"

namespace berth::fleet {

// Reaches the API server through `kubectl proxy`, which brings every kind of credential that a
// kubeconfig can name. Its socket is in a private folder, and it passes on only GET.
class KubectlProxy {
 public:
  // `flags` are kubectl's own, such as --context=NAME. Call it before any other thread is started.
  static absl::StatusOr<std::unique_ptr<KubectlProxy>> start(std::vector<std::string> flags);
  KubectlProxy() = default;
  KubectlProxy(const KubectlProxy&) = delete;
  KubectlProxy& operator=(const KubectlProxy&) = delete;
  ~KubectlProxy() { Signals::unblock(); }

  // From any thread. Any status but 200 is an error: NOT_FOUND, PERMISSION_DENIED or UNAVAILABLE
  // if it is the API server's or has a cause, and UNIMPLEMENTED for any other 404.
  [[nodiscard]] absl::StatusOr<std::string> get(const std::string& target, Duration limit) const;
  // That of the kubeconfig's context.
  [[nodiscard]] absl::StatusOr<std::string> default_namespace() const;

 private:
  [[nodiscard]] std::vector<std::string> command(std::vector<std::string> arguments) const;
  [[nodiscard]] absl::StatusOr<std::string> run(std::vector<std::string> arguments) const;
  absl::Status serve();
  void end_on_signal(const Signals& signals, const std::stop_token& stop);

  std::vector<std::string> flags_;
  TemporaryDirectory folder_;
  std::string socket_ = folder_.path() + "/proxy.sock";
  std::unique_ptr<Child> proxy_;
  std::jthread signal_thread_;
};

}  // namespace berth::fleet
