#pragma once

// Conversions between gRPC's types and Berth's, for the client and the server only.

#include <absl/status/status.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

namespace berth::rpc {

// Starts gRPC for the life of the process, and sends its logs and protobuf's to the debug log.
void prepare_grpc();

std::string unix_target(const std::string& path);

// Shares the bytes without copying them.
grpc::ByteBuffer to_buffer(const std::shared_ptr<const std::string>& bytes);
std::string to_string(const grpc::ByteBuffer& buffer);

grpc::Status to_grpc(const absl::Status& status);
absl::Status from_grpc(const grpc::Status& status);

// An object that gRPC is given as a pointer, and gives back on another thread. gRPC orders the two
// threads already, but TSan cannot see inside it, so a flag of the object's own repeats that. One
// flag for all objects would order unrelated threads too, and hide their races.
template <typename Object>
struct InTransit {
  Object object;
  std::atomic<bool> sent = false;
};

template <typename Object>
void* hand_over(Object object) {
  auto* const transit = new InTransit<Object>{std::move(object)};
  transit->sent.store(true, std::memory_order_release);
  return transit;
}

template <typename Object>
Object take_back(void* pointer) {
  const std::unique_ptr<InTransit<Object>> transit(static_cast<InTransit<Object>*>(pointer));
  static_cast<void>(transit->sent.load(std::memory_order_acquire));
  return std::move(transit->object);
}

// The tag of each operation. It is told whether the operation succeeded.
using Completion = std::function<void(bool ok)>;

// Runs the completions of a queue until that is shut down.
void run_completions(grpc::CompletionQueue& queue);

}  // namespace berth::rpc
