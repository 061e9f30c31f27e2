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
  constexpr Duration kSlowFor = std::chrono::seconds(1);
  constexpr Duration kPauseAfterRefusal = std::chrono::milliseconds(20);
  constexpr Duration kSpacing = std::chrono::milliseconds(5);
  const std::lock_guard lock(mutex_);
  if (added_at_ >= refused_at_ + kSlowFor) return {};
  return std::max(refused_at_ + kPauseAfterRefusal, added_at_ + kSpacing);
}

bool Clients::add(int descriptor, TimePoint now) {
  const std::lock_guard lock(mutex_);
  added_at_ = now;
  if (by_descriptor_.size() >= kMostConnections) {
    by_descriptor_.erase(descriptor);
    std::erase_if(by_descriptor_,
                  [](const auto& entry) { return inode_of(entry.first) != entry.second->inode; });
  }
  if (by_descriptor_.size() >= kMostConnections) {
    warn(fmt::format("refusing clients, since {} are connected", kMostConnections), now);
    return false;
  }
  by_descriptor_[descriptor] =
      std::make_shared<Connection>(Connection{.inode = inode_of(descriptor), .number = ++added_});
  return true;
}

std::shared_ptr<Clients::Connection> Clients::begin_call(int descriptor, TimePoint now) {
  const std::lock_guard lock(mutex_);
  const auto found = by_descriptor_.find(descriptor);
  // A call can outlast its connection.
  auto connection = found != by_descriptor_.end() ? found->second : std::make_shared<Connection>();
  const auto is_over_limit = [&] {
    return !connection->is_dropped && connection->calls >= kCallsOfEachConnection && is_full();
  };
  // It may be others that have filled the socket, long ago.
  if (is_over_limit()) drop_stalled_connections(now);
  if (is_over_limit()) {
    drop(descriptor, *connection, now);
    drop_all_but_modest_connections(now);
  }
  if (connection->is_dropped) {
    refused_at_ = now;
    return nullptr;
  }
  connection->has_called = true;
  ++connection->calls;
  ++calls_;
  return connection;
}

void Clients::drop(int descriptor, Connection& connection, TimePoint now) {
  if (std::exchange(connection.is_dropped, true)) return;
  hang_up(descriptor, connection.inode);
  reply_bytes_ -= connection.reply_bytes;
  warn("dropping connections, since clients have too many calls in progress or unread replies",
       now);
}

void Clients::drop_stalled_connections(TimePoint now) {
  constexpr Duration kLongestStall = std::chrono::seconds(5);
  for (const auto& [descriptor, connection] : by_descriptor_) {
    if (connection->reply_bytes > 0 && now > connection->last_progress + kLongestStall)
      drop(descriptor, *connection, now);
  }
}

// Refusing calls one by one would not be enough. gRPC reads them on all its threads, takes 11 kB
// for each before the server sees it, and has no limit on those. So a connection whose first call
// has yet to be seen may hide hundreds, and is dropped too. A gRPC client connects again by itself.
void Clients::drop_all_but_modest_connections(TimePoint now) {
  for (const auto& [descriptor, connection] : by_descriptor_) {
    const bool is_new = connection->number + kNewConnections > added_;
    const bool is_modest =
        (connection->has_called || is_new) && connection->calls <= kCallsOfEachConnection;
    if (!is_modest) drop(descriptor, *connection, now);
  }
}

void Clients::add_reply(Connection& connection, std::size_t bytes, TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (connection.reply_bytes == 0) connection.last_progress = now;
  connection.reply_bytes += bytes;
  if (!connection.is_dropped) reply_bytes_ += bytes;
}

void Clients::end_call(Connection& connection, std::size_t reply_bytes, TimePoint now) {
  const std::lock_guard lock(mutex_);
  --connection.calls;
  --calls_;
  connection.last_progress = now;
  connection.reply_bytes -= reply_bytes;
  if (!connection.is_dropped) reply_bytes_ -= reply_bytes;
}

void Clients::warn(const std::string& text, TimePoint now) {
  if (now < quiet_until_) return;
  quiet_until_ = now + std::chrono::minutes(1);
  log::warning(socket_ + ": " + text);
}

}  // namespace berth::rpc
