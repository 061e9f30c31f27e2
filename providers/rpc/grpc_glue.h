#pragma once

// Conversions between gRPC's types and ours, for the client and the server only.

#include <absl/status/status.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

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

}  // namespace berth::rpc
