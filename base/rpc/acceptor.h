#pragma once

#include <functional>
#include <map>
#include <thread>

#include "base/os/descriptor.h"
#include "base/os/waiter.h"

namespace berth::rpc {

// Takes a listening socket's connections, on a thread of its own. gRPC 1.51 would take any number,
// and stop for good the first time that it ran out of descriptors.
class Acceptor {
 public:
  static constexpr std::size_t kMostConnections = 512;

  // `serve` is given each descriptor, and closes it when it is done.
  Acceptor(Descriptor listener, std::string name, std::function<void(int)> serve);

 private:
  void run(const std::stop_token& stop);
  bool has_room();

  Descriptor listener_;
  std::string name_;
  std::function<void(int)> serve_;
  std::map<int, ino_t> served_;  // A descriptor with another inode has been closed and reused.
  Waiter waiter_;
  std::jthread thread_;
};

}  // namespace berth::rpc
