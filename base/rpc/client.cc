#include "base/rpc/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <limits>

#include "base/os/unix_socket.h"
#include "base/rpc/grpc_glue.h"
#include "base/status.h"

namespace berth::rpc {
namespace {

constexpr Duration kInterruptInterval = std::chrono::milliseconds(100);

// On the monotonic clock, so that a stepped wall clock neither cuts nor stretches a wait.
gpr_timespec from_now(Duration duration) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(duration.count(), GPR_TIMESPAN));
}

grpc::ByteBuffer buffer_of(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

grpc::ChannelArguments channel_arguments(const Client::Options& options) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(static_cast<int>(
      std::min<std::size_t>(options.max_reply_bytes, std::numeric_limits<int>::max())));
  // The default is the escaped path, which some HTTP/2 servers refuse.
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  // A new client must not inherit the connection, or the back-off, of an old one.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   static_cast<int>(to_seconds(options.connect_timeout) * 1000) + 1000);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Probing bandwidth costs a ping a call and gains nothing on a unix socket.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1024 * 1024);
  return arguments;
}

// The state of one call, whose operations run one at a time.
class Exchange {
 public:
  explicit Exchange(const std::function<bool()>& interrupted) : interrupted_(&interrupted) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { queue.Shutdown(); }

  // Waits for the operation in progress, and tells whether it succeeded.
  bool await() {
    void* tag = nullptr;
    bool ok = false;
    while (queue.AsyncNext(&tag, &ok, from_now(kInterruptInterval)) ==
           grpc::CompletionQueue::TIMEOUT) {
      if (*interrupted_ && (*interrupted_)()) context.TryCancel();
    }
    return ok;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  grpc::Status status;

 private:
  const std::function<bool()>* interrupted_;
};

class ChannelClient final : public Client {
 public:
  ChannelClient(const std::shared_ptr<grpc::Channel>& channel, Options options)
      : stub_(channel), options_(std::move(options)) {}

  absl::StatusOr<std::string> call(const std::string& method, const std::string& request,
                                   Duration timeout) override {
    Exchange exchange(options_.interrupted);
    exchange.context.set_deadline(from_now(timeout));
    grpc::ByteBuffer reply;
    const auto reader =
        stub_.PrepareUnaryCall(&exchange.context, method, buffer_of(request), &exchange.queue);
    reader->StartCall();
    reader->Finish(&reply, &exchange.status, &exchange);
    exchange.await();
    RETURN_IF_ERROR(from_grpc(exchange.status));
    // An OK with no message at all must not pass for an empty list.
    if (!reply.Valid()) return absl::DataLossError("the reply is malformed: it has no message");
    return to_string(reply);
  }

  absl::Status stream(const std::string& method, const std::string& request,
                      const std::function<bool(const std::string&)>& receive) override {
    Exchange exchange(options_.interrupted);
    const auto stream = stub_.PrepareCall(&exchange.context, method, &exchange.queue);
    stream->StartCall(&exchange);
    bool open = exchange.await();
    if (open) {
      stream->WriteLast(buffer_of(request), {}, &exchange);
      exchange.await();
    }
    bool wanted = true;
    while (open && wanted) {
      grpc::ByteBuffer message;
      stream->Read(&message, &exchange);
      open = exchange.await();
      wanted = !open || receive(to_string(message));
    }
    if (!wanted) exchange.context.TryCancel();
    stream->Finish(&exchange.status, &exchange);
    exchange.await();
    return wanted ? from_grpc(exchange.status) : absl::OkStatus();
  }

 private:
  grpc::GenericStub stub_;
  Options options_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::connect(const std::string& path, Options options) {
  prepare_grpc();
  // gRPC would hide the cause: a stale socket, a denied permission.
  RETURN_IF_ERROR(probe_socket(path));
  const auto channel = grpc::CreateCustomChannel(
      unix_target(path), grpc::InsecureChannelCredentials(), channel_arguments(options));
  const TimePoint deadline = Clock::now() + options.connect_timeout;
  for (auto state = channel->GetState(true); state != GRPC_CHANNEL_READY;
       state = channel->GetState(true)) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return absl::UnavailableError(path + ": the server hung up, or does not speak gRPC");
    }
    if (options.interrupted && options.interrupted()) return absl::CancelledError("interrupted");
    if (Clock::now() >= deadline) {
      return absl::DeadlineExceededError(path + ": no connection within " +
                                         format_duration(options.connect_timeout));
    }
    channel->WaitForStateChange(state, from_now(kInterruptInterval));
  }
  return std::make_unique<ChannelClient>(channel, std::move(options));
}

}  // namespace berth::rpc
