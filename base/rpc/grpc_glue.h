#pragma once

// Conversions between gRPC's types and ours, for the client and the server only.

#include <absl/status/status.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <atomic>
#include <memory>
#include <string>

namespace berth::rpc {

// Starts gRPC for the life of the process, with its logs and protobuf's at our debug level.
void prepare_grpc();

std::string unix_target(const std::string& path);

// Shares the bytes without copying them.
grpc::ByteBuffer to_buffer(const std::shared_ptr<const std::string>& bytes);
std::string to_string(const grpc::ByteBuffer& buffer);

grpc::Status to_grpc(const absl::Status& status);
absl::Status from_grpc(const grpc::Status& status);

// For an object that gRPC gives back on another thread. gRPC orders the two already, but TSan
// cannot see inside it.
inline std::atomic<unsigned> handovers;
template <typename Object>
void* hand_over(Object object) {
  auto owned = std::make_unique<Object>(std::move(object));
  handovers.fetch_add(1, std::memory_order_release);
  return owned.release();
}
template <typename Object>
std::unique_ptr<Object> take_back(void* object) {
  static_cast<void>(handovers.load(std::memory_order_acquire));
  return std::unique_ptr<Object>(static_cast<Object*>(object));
}

}  // namespace berth::rpc
