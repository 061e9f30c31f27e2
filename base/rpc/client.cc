#include "base/rpc/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "base/os/threads.h"
#include "base/os/unix_socket.h"
#include "base/os/waiter.h"
#include "base/rpc/grpc_glue.h"
#include "base/status.h"

namespace berth::rpc {
namespace {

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

// The operations of all clients complete here. It lasts as long as the process.
grpc::CompletionQueue& client_queue() {
  static grpc::CompletionQueue* const queue = [] {
    auto* const created = new grpc::CompletionQueue();
    start_thread("berth-calls", [created](const std::stop_token&) {
      run_completions(*created);
    }).detach();
    return created;
  }();
  return *queue;
}

// Blocks its thread on one operation at a time.
class Awaiter {
 public:
  explicit Awaiter(const Client::Options& options) : options_(&options) {}

  // For the next operation.
  void* tag() {
    outcome_ = std::make_shared<std::atomic<Outcome>>(Outcome::kPending);
    return hand_over<Completion>([outcome = outcome_, waiter = waiter_](bool ok) {
      *outcome = ok ? Outcome::kSucceeded : Outcome::kFailed;
      waiter->wake();
    });
  }

  // False if the caller has given up before the operation completed.
  bool wait() {
    while (*outcome_ == Outcome::kPending) {
      if (options_->stop.stop_requested() || (options_->gives_up && options_->gives_up()))
        return false;
      waiter_->wait_until(options_->stop, TimePoint::max(), {options_->descriptor});
    }
    return true;
  }

  // Tells whether the operation succeeded. Even a cancelled one uses its buffers until it
  // completes.
  bool wait_or_cancel(grpc::ClientContext& context) {
    if (!wait()) context.TryCancel();
    while (*outcome_ == Outcome::kPending) waiter_->wait_until(TimePoint::max());
    return *outcome_ == Outcome::kSucceeded;
  }

 private:
  enum class Outcome : std::uint8_t { kPending, kSucceeded, kFailed };

  // One for each thread, so that a call takes no descriptor of its own.
  static std::shared_ptr<const Waiter> waiter_of_this_thread() {
    thread_local const auto waiter = std::make_shared<const Waiter>();
    return waiter;
  }

  const Client::Options* options_;
  std::shared_ptr<const Waiter> waiter_ = waiter_of_this_thread();
  std::shared_ptr<std::atomic<Outcome>> outcome_;
};

struct UnaryCall {
  void start(grpc::GenericStub& stub, std::string_view path, const std::string& request,
             Duration timeout) {
    context.set_deadline(from_now(timeout));
    reader =
        stub.PrepareUnaryCall(&context, std::string(path), buffer_of(request), &client_queue());
    reader->StartCall();
  }
  void finish(void* tag) { reader->Finish(&reply, &status, tag); }

  [[nodiscard]] absl::StatusOr<std::string> result() const {
    RETURN_IF_ERROR(from_grpc(status));
    // An OK with no message at all must not pass for an empty list.
    if (!reply.Valid()) return absl::DataLossError("the reply is malformed: it has no message");
    return to_string(reply);
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
  std::optional<std::stop_callback<std::function<void()>>> cancel_on_stop;
};

class ChannelClient final : public Client {
 public:
  ChannelClient(const std::shared_ptr<grpc::Channel>& channel, Options options)
      : stub_(channel), options_(std::move(options)) {}

  absl::StatusOr<std::string> call(std::string_view path, const std::string& request,
                                   Duration timeout) override {
    Awaiter awaiter(options_);
    UnaryCall unary;
    unary.start(stub_, path, request, timeout);
    unary.finish(awaiter.tag());
    awaiter.wait_or_cancel(unary.context);
    return unary.result();
  }

  void start_call(std::string_view path, const std::string& request, Duration timeout,
                  OnReply done) override {
    const auto unary = std::make_shared<UnaryCall>();
    unary->start(stub_, path, request, timeout);
    unary->cancel_on_stop.emplace(options_.stop,
                                  [context = &unary->context] { context->TryCancel(); });
    unary->finish(
        hand_over<Completion>([unary, done = std::move(done)](bool) { done(unary->result()); }));
  }

  absl::Status stream(std::string_view path, const std::string& request,
                      const std::function<bool(const std::string&)>& receive) override {
    Awaiter awaiter(options_);
    grpc::ClientContext context;
    const auto stream = stub_.PrepareCall(&context, std::string(path), &client_queue());
    stream->StartCall(awaiter.tag());
    bool open = awaiter.wait_or_cancel(context);
    if (open) {
      stream->WriteLast(buffer_of(request), {}, awaiter.tag());
      awaiter.wait_or_cancel(context);
    }
    bool wanted = true;
    while (open && wanted) {
      grpc::ByteBuffer message;
      stream->Read(&message, awaiter.tag());
      open = awaiter.wait_or_cancel(context);
      wanted = !open || receive(to_string(message));
    }
    if (!wanted) context.TryCancel();
    grpc::Status status;
    stream->Finish(&status, awaiter.tag());
    awaiter.wait_or_cancel(context);
    return wanted ? from_grpc(status) : absl::OkStatus();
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
  Awaiter awaiter(options);
  for (auto state = channel->GetState(true); state != GRPC_CHANNEL_READY;
       state = channel->GetState(true)) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return absl::UnavailableError(path + ": the server hung up, or does not speak gRPC");
    }
    if (Clock::now() >= deadline) {
      return absl::DeadlineExceededError(path + ": no connection within " +
                                         format_duration(options.connect_timeout));
    }
    channel->NotifyOnStateChange(state, from_now(deadline - Clock::now()), &client_queue(),
                                 awaiter.tag());
    if (!awaiter.wait()) return absl::CancelledError("interrupted");
  }
  return std::make_unique<ChannelClient>(channel, std::move(options));
}

}  // namespace berth::rpc
