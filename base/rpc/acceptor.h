#pragma once

#include <functional>
#include <thread>

#include "base/os/descriptor.h"
#include "base/os/waiter.h"
#include "base/rpc/clients.h"

namespace berth::rpc {

// Takes a listening socket's connections, on a thread of its own. gRPC 1.51 would take any number,
// and stop for good the first time that it ran out of descriptors.
class Acceptor {
 public:
  // `serve` is given each descriptor that `clients` has room for, and closes it when it is done.
  Acceptor(Descriptor listener, Clients& clients, std::function<void(int)> serve);

 private:
  void run(const std::stop_token& stop);

  Descriptor listener_;
  Clients* clients_;
  std::function<void(int)> serve_;
  Waiter waiter_;
  std::jthread thread_;
};

}  // namespace berth::rpc
