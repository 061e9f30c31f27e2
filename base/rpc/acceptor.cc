#include "base/rpc/acceptor.h"

#include <sys/socket.h>

#include "base/os/threads.h"

namespace berth::rpc {

Acceptor::Acceptor(Descriptor listener, Clients& clients, std::function<void(int)> serve)
    : listener_(std::move(listener)),
      clients_(&clients),
      serve_(std::move(serve)),
      thread_(start_thread("berth-accept", [this](const std::stop_token& stop) { run(stop); })) {}

void Acceptor::run(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  while (!stop.stop_requested()) {
    if (const TimePoint allowed = clients_->next_add(); Clock::now() < allowed) {
      waiter_.wait_until(stop, allowed);
      continue;
    }
    const int client = ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client >= 0 && clients_->add(client, Clock::now())) {
      serve_(client);
    } else if (client >= 0) {
      ::close(client);
    } else if (errno == EAGAIN) {
      waiter_.wait_until(stop, TimePoint::max(), {listener_.get()});
    } else {
      // Most likely the process is out of descriptors, and trying again at once would spin.
      waiter_.wait_until(stop, Clock::now() + 100ms);
    }
  }
}

}  // namespace berth::rpc
