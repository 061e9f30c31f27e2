#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/units.h"

namespace berth::rpc {

// Bounds the calls in progress on one socket, and the replies that its clients have yet to read.
// Each connection may always have a few calls, so a client that never reads cannot lock others out.
class CallBudget {
 public:
  // Above the 4,096 callers that may wait for the kubelet, with the watchers.
  static constexpr std::size_t kMostCalls = 5000;
  static constexpr std::size_t kMostReplyBytes = 32 * kMiB;
  static constexpr std::size_t kCallsOfEachConnection = 4;

  // False if the call must be refused.
  bool begin_call(const std::string& connection) {
    const std::lock_guard lock(mutex_);
    std::size_t& own = calls_by_connection_[connection];
    if (own >= kCallsOfEachConnection && (calls_ >= kMostCalls || reply_bytes_ >= kMostReplyBytes))
      return false;
    ++own;
    ++calls_;
    return true;
  }

  void add_reply(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    reply_bytes_ += bytes;
  }

  void end_call(const std::string& connection, std::size_t reply_bytes) {
    const std::lock_guard lock(mutex_);
    if (--calls_by_connection_[connection] == 0) calls_by_connection_.erase(connection);
    --calls_;
    reply_bytes_ -= reply_bytes;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::size_t> calls_by_connection_;
  std::size_t calls_ = 0;
  std::size_t reply_bytes_ = 0;
};

}  // namespace berth::rpc
