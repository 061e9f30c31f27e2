#include "base/rpc/clients.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "base/os/descriptor.h"
#include "base/os/log.h"

namespace berth::rpc {
namespace {

ino_t inode_of(int descriptor) {
  struct stat file{};
  return ::fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

// gRPC owns the descriptor and may close it at any moment, so this works on a copy.
void hang_up(int descriptor, ino_t inode) {
  const Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (inode == 0 || inode_of(copy.get()) != inode) return;
  ::shutdown(copy.get(), SHUT_RDWR);
  // gRPC would still read the calls that have been sent.
  std::array<char, 16 * kKiB> discarded{};
  while (::recv(copy.get(), discarded.data(), discarded.size(), MSG_DONTWAIT) > 0) {
  }
}

}  // namespace

// Otherwise gRPC would read new connections' calls faster than the server clears the dropped ones'.
TimePoint Clients::next_add() {
  using namespace std::chrono_literals;
  const std::lock_guard lock(mutex_);
  return added_at_ < refused_at_ + 1s ? std::max(refused_at_ + 20ms, added_at_ + 5ms) : TimePoint();
}

bool Clients::add(int descriptor) {
  const std::lock_guard lock(mutex_);
  added_at_ = Clock::now();
  if (by_descriptor_.size() >= kMostConnections) {
    by_descriptor_.erase(descriptor);
    std::erase_if(by_descriptor_,
                  [](const auto& entry) { return inode_of(entry.first) != entry.second->inode; });
  }
  if (by_descriptor_.size() >= kMostConnections) {
    warn(fmt::format("refusing clients, since {} are connected", kMostConnections));
    return false;
  }
  by_descriptor_[descriptor] =
      std::make_shared<Connection>(Connection{.inode = inode_of(descriptor), .number = ++added_});
  return true;
}

std::shared_ptr<Clients::Connection> Clients::begin_call(int descriptor) {
  const std::lock_guard lock(mutex_);
  const auto found = by_descriptor_.find(descriptor);
  // A call can outlast its connection.
  auto connection = found != by_descriptor_.end() ? found->second : std::make_shared<Connection>();
  if (!connection->is_dropped && connection->calls >= kCallsOfEachConnection &&
      (calls_ >= kMostCalls || reply_bytes_ >= kMostReplyBytes)) {
    hang_up(descriptor, connection->inode);
    connection->is_dropped = true;
    drop_all_but_modest_connections();
  }
  if (connection->is_dropped) {
    refused_at_ = Clock::now();
    return nullptr;
  }
  connection->has_called = true;
  ++connection->calls;
  ++calls_;
  return connection;
}

// Refusing calls one by one would not be enough. gRPC reads them on all its threads, takes 11 kB
// for each before the server sees it, and has no limit on those. So a connection whose first call
// has yet to be seen may hide hundreds, and is dropped too. A gRPC client connects again by itself.
void Clients::drop_all_but_modest_connections() {
  for (const auto& [descriptor, connection] : by_descriptor_) {
    const bool is_new = connection->number + kNewConnections > added_;
    const bool is_modest =
        (connection->has_called || is_new) && connection->calls <= kCallsOfEachConnection;
    if (!is_modest && !std::exchange(connection->is_dropped, true))
      hang_up(descriptor, connection->inode);
  }
  warn("dropping connections, since clients have too many calls in progress or unread replies");
}

void Clients::add_reply(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  reply_bytes_ += bytes;
}

void Clients::end_call(Connection& connection, std::size_t reply_bytes) {
  const std::lock_guard lock(mutex_);
  --connection.calls;
  --calls_;
  reply_bytes_ -= reply_bytes;
}

void Clients::warn(const std::string& text) {
  if (Clock::now() < quiet_until_) return;
  quiet_until_ = Clock::now() + std::chrono::minutes(1);
  log::warning(socket_ + ": " + text);
}

}  // namespace berth::rpc
