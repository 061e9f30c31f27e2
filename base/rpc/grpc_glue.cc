#include "base/rpc/grpc_glue.h"

#include <fmt/format.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/grpc.h>
#include <grpc/support/cpu.h>
#include <grpc/support/log.h>

#include <mutex>
#include <vector>

#include "base/os/log.h"
#include "base/status.h"
#include "base/text.h"

// gRPC sizes its thread pools and shards by the host's CPUs: 54 threads on 256. It has no setting
// for that, so these take the place of its own two functions.
unsigned gpr_cpu_num_cores() { return 1; }
unsigned gpr_cpu_current_cpu() { return 0; }

// Null unless the program is built with ThreadSanitizer. They cover reads as well.
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);

namespace berth::rpc {

void prepare_grpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // gRPC and protobuf would log on every failed poll. Berth reports each failure once, in its own
    // format.
    gpr_set_log_function([](gpr_log_func_args* line) { log::debug(line->message); });
    google::protobuf::SetLogHandler([](google::protobuf::LogLevel, const char*, int,
                                       const std::string& message) { log::debug(message); });
    grpc_init();
  });
}

void run_completions(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  while (true) {
    // Next() writes an operation's results before its tag can tell TSan of the order.
    if (AnnotateIgnoreWritesBegin != nullptr) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    const bool has_tag = queue.Next(&tag, &ok);
    if (AnnotateIgnoreWritesEnd != nullptr) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    if (!has_tag) return;
    take_back<Completion>(tag)(ok);
  }
}

std::string unix_target(const std::string& path) {
  // The target is a URI, where these characters would end or change the path.
  std::string target = "unix:";
  for (const char c : path) {
    if (c == '/' && target.back() == '/') continue;
    target += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  return target;
}

grpc::ByteBuffer to_buffer(const std::shared_ptr<const std::string>& bytes) {
  using Owner = std::shared_ptr<const std::string>;
  // gRPC only reads the slice.
  const grpc::Slice slice(
      const_cast<char*>(bytes->data()), bytes->size(), [](void* owner) { take_back<Owner>(owner); },
      hand_over(bytes));
  return {&slice, 1};
}

std::string to_string(const grpc::ByteBuffer& buffer) {
  std::string bytes;
  std::vector<grpc::Slice> slices;
  if (!buffer.Valid() || !buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) {
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  return bytes;
}

// Abseil's codes are gRPC's.
grpc::Status to_grpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), message_of(status)};
}

absl::Status from_grpc(const grpc::Status& status) {
  constexpr std::size_t kLongestMessage = 1024;
  return {static_cast<absl::StatusCode>(status.error_code()),
          printable(status.error_message().substr(0, kLongestMessage))};
}

}  // namespace berth::rpc
