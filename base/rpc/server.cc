#include "base/rpc/server.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "base/os/threads.h"
#include "base/os/unix_socket.h"
#include "base/rpc/acceptor.h"
#include "base/rpc/clients.h"
#include "base/rpc/grpc_glue.h"
#include "base/status.h"
#include "base/text.h"

namespace berth::rpc {
namespace {

constexpr std::size_t kMostBufferedBytes = 128 * kMiB;
// A client that leaks connections must not keep others out for good.
constexpr int kLongestIdleMilliseconds = 10 * 60 * 1000;
constexpr int kMaxStreamsPerConnection = 256;

class ServerCall final : public Call, public std::enable_shared_from_this<ServerCall> {
 public:
  explicit ServerCall(std::shared_ptr<Clients> clients) : clients_(std::move(clients)) {}

  // `then` is told whether a call arrived; if not, the server is shutting down.
  void accept(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue,
              const Handlers& handlers, const Completion& then) {
    // gRPC returns this tag only for a call that arrives, so it must not own the call till then.
    context_.AsyncNotifyWhenDone(done_.get());
    service.RequestCall(&context_, &stream_, &queue, &queue, tag([this, &handlers, then](bool ok) {
      then(ok);
      if (ok) begin(handlers);
    }));
  }

  void reply(absl::StatusOr<Bytes> result) override {
    const std::lock_guard lock(mutex_);
    if (closed_ || status_) return;
    if (result.ok()) {
      reply_bytes_ = (*result)->size();
      clients_->add_reply(*connection_, reply_bytes_, Clock::now());
      queue_.push_back(*result);
    }
    status_ = result.status();
    advance();
  }

  void send(Bytes message) override {
    const std::lock_guard lock(mutex_);
    if (closed_ || status_) return;
    queue_.push_back(std::move(message));
    advance();
  }

  void finish(absl::Status status) override {
    const std::lock_guard lock(mutex_);
    if (closed_ || status_) return;
    status_ = std::move(status);
    advance();
  }

  bool busy() const override {
    const std::lock_guard lock(mutex_);
    return writing_;
  }

  bool closed() const override {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

  void on_idle(std::function<void()> callback) override {
    const std::lock_guard lock(mutex_);
    if (!closed_) on_idle_ = std::move(callback);
  }

  // After this no operation is started, so the queue can be shut down.
  void close() {
    std::function<void()> dropped;
    const std::lock_guard lock(mutex_);
    closed_ = true;
    queue_.clear();
    dropped.swap(on_idle_);
  }

  // Keeps the call alive until gRPC is done with it; `then` runs at that point.
  void keep_until_done(std::function<void()> then) {
    done_.release()->object = [self = shared_from_this(), then = std::move(then)](bool) {
      self->close();
      self->count_out();
      then();
    };
  }

 private:
  void* tag(Completion then) {
    return hand_over<Completion>(
        [self = shared_from_this(), then = std::move(then)](bool ok) { then(ok); });
  }

  void count_out() {
    const std::lock_guard lock(mutex_);
    if (connection_) clients_->end_call(*connection_, reply_bytes_, Clock::now());
  }

  // False if the call is not to be served.
  bool count_in() {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    // gRPC names the peer "fd:" and the number of the descriptor that it was given.
    const std::string peer = context_.peer();
    connection_ = clients_->begin_call(
        parse_number<int>(peer.substr(peer.find(':') + 1)).value_or(-1), Clock::now());
    closed_ = connection_ == nullptr;
    return !closed_;
  }

  void begin(const Handlers& handlers) {
    if (!count_in()) {
      context_.TryCancel();
      return;
    }
    const auto found = handlers.find(context_.method());
    if (found == handlers.end()) {
      finish(absl::UnimplementedError("unknown method " + excerpt(context_.method())));
      return;
    }
    handler_ = &found->second;
    const std::lock_guard lock(mutex_);
    wants_request_ = true;
    advance();
  }

  void received(bool ok) {
    if (!ok) {
      finish(handler_->streams_requests ? absl::OkStatus()
                                        : absl::InvalidArgumentError("the call has no request"));
      return;
    }
    const absl::Status handled = catch_exceptions(
        context_.method(), [this] { handler_->handle(to_string(request_), shared_from_this()); });
    if (!handled.ok()) finish(handled);
    const std::lock_guard lock(mutex_);
    wants_request_ = handler_->streams_requests;
    advance();
  }

  void written(bool ok) {
    if (!ok) close();
    std::function<void()> idle;
    {
      const std::lock_guard lock(mutex_);
      writing_ = false;
      advance();
      if (!writing_) idle = on_idle_;
    }
    if (idle) idle();
  }

  // Starts the next operation. A request is read only when all answers are out, which holds
  // back a client that asks without reading.
  void advance() {
    if (closed_ || writing_) return;
    if (status_ && queue_.size() <= 1) {
      writing_ = true;
      void* const ended = tag([this](bool) { close(); });
      if (queue_.empty()) {
        stream_.Finish(to_grpc(*status_), ended);
      } else {
        stream_.WriteAndFinish(to_buffer(queue_.front()), {}, to_grpc(*status_), ended);
      }
    } else if (!queue_.empty()) {
      writing_ = true;
      stream_.Write(to_buffer(queue_.front()), tag([this](bool ok) { written(ok); }));
      queue_.pop_front();
    } else if (std::exchange(wants_request_, false)) {
      stream_.Read(&request_, tag([this](bool ok) { received(ok); }));
    }
  }

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer request_;
  std::unique_ptr<InTransit<Completion>> done_ = std::make_unique<InTransit<Completion>>();
  const Handler* handler_ = nullptr;
  std::shared_ptr<Clients> clients_;

  mutable std::mutex mutex_;
  std::shared_ptr<Clients::Connection> connection_;  // Set once the call is counted.
  std::size_t reply_bytes_ = 0;
  std::deque<Bytes> queue_;
  std::optional<absl::Status> status_;
  std::function<void()> on_idle_;
  bool wants_request_ = false;
  bool writing_ = false;
  bool closed_ = false;
};

class QueueServer final : public Server {
 public:
  QueueServer(const std::string& path, Descriptor claim, Handlers handlers)
      : claim_(std::move(claim)),
        handlers_(std::move(handlers)),
        clients_(std::make_shared<Clients>(path)) {}
  QueueServer(const QueueServer&) = delete;
  QueueServer& operator=(const QueueServer&) = delete;

  ~QueueServer() override {
    if (!thread_.joinable()) return;
    if (has_socket()) ::unlink(socket_.path.c_str());
    acceptor_.reset();
    // The thread drains the cancelled calls meanwhile.
    server_->Shutdown(std::chrono::system_clock::now());
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      for (const auto& [address, call] : calls_) call->close();
    }
    queue_->Shutdown();
    thread_.join();
  }

  absl::Status listen(const std::string& path) {
    grpc::ServerBuilder builder;
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(kMostRequestBytes));
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMostBufferedBytes));
    // Compression is off because gRPC checks the size limit before it inflates a request.
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kLongestIdleMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreamsPerConnection);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) return absl::UnavailableError("cannot listen on " + path);
    accept();
    thread_ =
        start_thread("berth-rpc", [this](const std::stop_token&) { run_completions(*queue_); });
    return bind(path);
  }

  absl::StatusOr<bool> restore_socket() override {
    if (has_socket()) return false;
    const std::string path = socket_.path;
    claim_ = {};
    ASSIGN_OR_RETURN(claim_, claim_socket_path(path));
    RETURN_IF_ERROR(bind(path));
    return true;
  }

 private:
  [[nodiscard]] bool has_socket() const {
    const auto file = identify(socket_.path);
    return file.ok() && file->inode == socket_.identity.inode;
  }

  absl::Status bind(const std::string& path) {
    ASSIGN_OR_RETURN(Descriptor listener, listen_on(path));
    acceptor_.emplace(std::move(listener), *clients_, [this](int client) {
      grpc::AddInsecureChannelFromFd(server_.get(), client);
    });
    ASSIGN_OR_RETURN(socket_, first_endpoint({path}));
    return absl::OkStatus();
  }

  void accept() {
    const auto call = std::make_shared<ServerCall>(clients_);
    call->accept(service_, *queue_, handlers_, [this, call](bool arrived) {
      if (!arrived) return;
      call->keep_until_done([this, address = call.get()] {
        const std::lock_guard lock(mutex_);
        calls_.erase(address);
      });
      const std::lock_guard lock(mutex_);
      if (stopping_) {
        call->close();
        return;
      }
      calls_.emplace(call.get(), call);
      accept();
    });
  }

  Descriptor claim_;
  Endpoint socket_;
  Handlers handlers_;
  std::shared_ptr<Clients> clients_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::mutex mutex_;
  std::map<const ServerCall*, std::shared_ptr<ServerCall>> calls_;
  bool stopping_ = false;
  std::jthread thread_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::start(const std::string& path, Handlers handlers) {
  prepare_grpc();
  ASSIGN_OR_RETURN(Descriptor claim, claim_socket_path(path));
  auto server = std::make_unique<QueueServer>(path, std::move(claim), std::move(handlers));
  RETURN_IF_ERROR(server->listen(path));
  return server;
}

}  // namespace berth::rpc
