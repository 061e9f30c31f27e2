#include "demo/simulated_server.h"

#include <filesystem>

#include "base/os/descriptor.h"
#include "base/status.h"

namespace berth::demo {

absl::Status SimulatedServer::start(Duration age) {
  stop();
  rpc::Handlers methods;
  for (const std::string& method : methods_) {
    methods[method].handle = [this, method](const std::string& request, const rpc::CallPtr& call) {
      dispatch(method, request, call);
    };
  }
  const std::string temporary = socket_ + '~';
  ASSIGN_OR_RETURN(server_, rpc::Server::start(temporary, std::move(methods)));
  std::error_code error;
  std::filesystem::last_write_time(temporary, std::filesystem::file_time_type::clock::now() - age,
                                   error);
  if (!error) std::filesystem::rename(temporary, socket_, error);
  return error ? errno_status(socket_, error.value()) : absl::OkStatus();
}

// Like a real one, it leaves its socket behind.
void SimulatedServer::stop() { server_.reset(); }

void SimulatedServer::answer(const std::string& method, Handler handler) {
  const std::lock_guard lock(mutex_);
  handlers_[method] = std::move(handler);
}

std::vector<TimePoint> SimulatedServer::calls() const {
  const std::lock_guard lock(mutex_);
  return calls_;
}

void SimulatedServer::dispatch(const std::string& method, const std::string& request,
                               const rpc::CallPtr& call) {
  constexpr std::size_t kMostCallsKept = 100'000;
  std::unique_lock lock(mutex_);
  if (calls_.size() < kMostCallsKept) calls_.push_back(Clock::now());
  const Handler handler = handlers_[method];
  lock.unlock();
  if (handler) {
    handler(request, call);
  } else {
    call->finish(absl::UnimplementedError("unknown method " + method));
  }
}

}  // namespace berth::demo
