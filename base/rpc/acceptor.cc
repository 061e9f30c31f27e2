#include "base/rpc/acceptor.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/os/log.h"
#include "base/os/threads.h"

namespace berth::rpc {
namespace {

ino_t inode_of(int descriptor) {
  struct stat file{};
  return ::fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

}  // namespace

Acceptor::Acceptor(Descriptor listener, std::string name, std::function<void(int)> serve)
    : listener_(std::move(listener)),
      name_(std::move(name)),
      serve_(std::move(serve)),
      thread_(start_thread("berth-accept", [this](const std::stop_token& stop) { run(stop); })) {}

bool Acceptor::has_room() {
  if (served_.size() >= kMostConnections)
    std::erase_if(served_, [](const auto& entry) { return inode_of(entry.first) != entry.second; });
  return served_.size() < kMostConnections;
}

void Acceptor::run(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  TimePoint quiet_until;
  while (!stop.stop_requested()) {
    const int client = ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0 && errno == EAGAIN) {
      waiter_.wait_until(stop, TimePoint::max(), {listener_.get()});
    } else if (client < 0) {
      // Most likely the process is out of descriptors, and trying again at once would spin.
      waiter_.wait_until(stop, Clock::now() + 100ms);
    } else if (has_room()) {
      served_[client] = inode_of(client);
      serve_(client);
    } else {
      ::close(client);
      if (Clock::now() < quiet_until) continue;
      quiet_until = Clock::now() + 1min;
      log::warning(
          fmt::format("{}: refusing clients, since {} are connected", name_, kMostConnections));
    }
  }
}

}  // namespace berth::rpc
