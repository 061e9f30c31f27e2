#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/rpc/server.h"
#include "base/units.h"

namespace berth::demo {

// A gRPC server on a real socket whose answers can be swapped while it runs: the common part of
// the simulated kubelet and runtime.
class SimulatedServer {
 public:
  using Handler = std::function<void(const std::string& request, const rpc::CallPtr& call)>;

  SimulatedServer(std::string socket, std::vector<std::string> methods)
      : socket_(std::move(socket)), methods_(std::move(methods)) {}

  // Makes a new socket whose mtime is `age` ago, in one step, as the kubelet does.
  absl::Status start(Duration age = std::chrono::hours(1));
  void stop();

  // `method` is a whole path. Until this is called, it is UNIMPLEMENTED.
  void answer(const std::string& method, Handler handler);
  // When each call arrived.
  [[nodiscard]] std::vector<TimePoint> calls() const;
  [[nodiscard]] const std::string& socket() const { return socket_; }

  SimulatedServer(const SimulatedServer&) = delete;
  SimulatedServer& operator=(const SimulatedServer&) = delete;
  ~SimulatedServer() { stop(); }

 private:
  void dispatch(const std::string& method, const std::string& request, const rpc::CallPtr& call);

  std::string socket_;
  std::vector<std::string> methods_;
  mutable std::mutex mutex_;
  std::map<std::string, Handler> handlers_;
  std::vector<TimePoint> calls_;
  std::unique_ptr<rpc::Server> server_;
};

}  // namespace berth::demo
