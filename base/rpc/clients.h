#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/units.h"

namespace berth::rpc {

// The connections of one socket. It bounds their number, their calls in progress, and the replies
// that they have yet to read. Any thread may use it.
class Clients {
 public:
  static constexpr std::size_t kMostConnections = 512;
  // Above the 4,096 callers that may wait for the kubelet, with the watchers.
  static constexpr std::size_t kMostCalls = 5000;
  static constexpr std::size_t kMostReplyBytes = 32 * kMiB;
  // A connection may always have this many calls, so a client that never reads locks nobody out.
  static constexpr std::size_t kCallsOfEachConnection = 4;
  // So many of the newest connections may not have had the time to make a call.
  static constexpr std::size_t kNewConnections = 12;

  struct Connection {
    ino_t inode = 0;         // A descriptor with another inode has been closed and reused.
    std::size_t number = 0;  // They are counted from 1.
    std::size_t calls = 0;
    std::size_t reply_bytes = 0;
    TimePoint last_progress;  // When it last read a reply, or had none to read.
    bool has_called = false;
    bool is_dropped = false;
  };

  explicit Clients(std::string socket) : socket_(std::move(socket)) {}

  // When the next connection may be taken. While calls are being refused, they are taken slowly.
  [[nodiscard]] TimePoint next_add();
  // False if there is no room for it.
  bool add(int descriptor, TimePoint now);
  // Null if the call must be refused. Its connection has then been dropped.
  std::shared_ptr<Connection> begin_call(int descriptor, TimePoint now);
  void add_reply(Connection& connection, std::size_t bytes, TimePoint now);
  void end_call(Connection& connection, std::size_t reply_bytes, TimePoint now);

 private:
  // Call these with mutex_ held.
  [[nodiscard]] bool is_full() const {
    return calls_ >= kMostCalls || reply_bytes_ >= kMostReplyBytes;
  }
  void drop(int descriptor, Connection& connection, TimePoint now);
  void drop_stalled_connections(TimePoint now);
  void drop_all_but_modest_connections(TimePoint now);
  void warn(const std::string& text, TimePoint now);

  std::string socket_;
  std::mutex mutex_;
  std::map<int, std::shared_ptr<Connection>> by_descriptor_;
  std::size_t added_ = 0;
  std::size_t calls_ = 0;
  std::size_t reply_bytes_ = 0;  // Of the connections that have not been dropped.
  TimePoint added_at_;
  TimePoint refused_at_;  // A call.
  TimePoint quiet_until_;
};

}  // namespace berth::rpc
