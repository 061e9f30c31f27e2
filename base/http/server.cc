#include "base/http/server.h"

#include <fmt/format.h>

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http.hpp>

#include <atomic>
#include <list>
#include <thread>

#include "base/os/threads.h"
#include "base/os/worker.h"

namespace berth {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t kMaxConnections = 64;
constexpr std::uint32_t kMaxHeaderBytes = 16 * 1024;
// Longer than the usual scrape intervals, so that closing does not race the next request.
constexpr std::chrono::seconds kRequestTime(75);
constexpr std::chrono::seconds kReplyTime(30);

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const HttpServer::Handler& handler, Worker& pages)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        handler_(&handler),
        pages_(&pages) {}

  void read() {
    close_after(kRequestTime);
    response_ = {};
    // Beast 1.74's own limit counts only what it has not parsed, so a header that trickles has
    // none.
    asio::async_read_until(socket_, asio::dynamic_buffer(input_, kMaxHeaderBytes), "\r\n\r\n",
                           [self = shared_from_this()](error_code error, std::size_t size) {
                             if (error == asio::error::not_found)
                               self->write(
                                   {.status = 431, .body = "the request's header is too large\n"},
                                   false, false);
                             if (!error) self->answer(size);
                           });
  }

  void close() {
    closed_ = true;
    error_code ignored;
    ignored = socket_.close(ignored);
  }

 private:
  void close_after(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
  }

  void answer(std::size_t header_size) {
    close_after(kReplyTime);
    http::request_parser<http::empty_body> parser;
    parser.header_limit(kMaxHeaderBytes);
    error_code error;
    parser.put(asio::buffer(input_, header_size), error);
    input_.erase(0, header_size);
    if (error) {
      write({.status = 400, .body = "the request is not HTTP: " + error.message() + '\n'}, false,
            false);
      return;
    }
    const auto& request = parser.get();
    // A body is never read, so the connection cannot be used again after one.
    const bool keep_alive = parser.is_done() && request.keep_alive();
    const bool head = request.method() == http::verb::head;
    if (!head && request.method() != http::verb::get) {
      response_.set(http::field::allow, "GET, HEAD");
      write({.status = 405, .body = "only GET and HEAD are served\n"}, keep_alive, false);
      return;
    }
    const std::string path(request.target().substr(0, request.target().find('?')));
    if (is_probe(path)) {
      write(make_page(path), keep_alive, head);
      return;
    }
    const bool queued = pages_->submit([self = shared_from_this(), path, keep_alive,
                                        head]() mutable {
      HttpReply reply = self->closed_ ? HttpReply() : self->make_page(path);
      // The socket belongs to the server's thread, which must also be the one to destroy it.
      const auto executor = self->executor_;
      asio::post(executor, [self = std::move(self), reply = std::move(reply), keep_alive,
                            head]() mutable { self->write(std::move(reply), keep_alive, head); });
    });
    if (!queued) write({.status = 503, .body = "too many pages are waiting\n"}, false, head);
  }

  [[nodiscard]] HttpReply make_page(const std::string& path) const {
    HttpReply reply{.status = 500, .body = "making the page failed; see the log\n"};
    catch_exceptions("making a page", [&] { reply = (*handler_)(path); }).IgnoreError();
    return reply;
  }

  void write(HttpReply reply, bool keep_alive, bool head) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(keep_alive);
    response_.content_length(reply.body.size());
    if (!head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_,
                      [self = shared_from_this(), keep_alive](error_code error, std::size_t) {
                        // Assigning an empty string would keep the page's memory until the next
                        // scrape.
                        std::string().swap(self->response_.body());
                        if (!error && keep_alive) self->read();
                      });
  }

  tcp::socket socket_;
  tcp::socket::executor_type executor_ = socket_.get_executor();
  std::atomic<bool> closed_ = false;
  asio::steady_timer timer_;
  const HttpServer::Handler* handler_;
  Worker* pages_;
  std::string input_;
  http::response<http::string_body> response_;
};

class BeastServer final : public HttpServer {
 public:
  // Throws if it cannot listen.
  BeastServer(const std::string& host, std::uint16_t port, Handler handler)
      : handler_(std::move(handler)), acceptor_(io_, endpoint_of(host, port)), pause_(io_) {
    const tcp::endpoint bound = acceptor_.local_endpoint();
    const std::string name = bound.address().to_string();
    address_ =
        fmt::format("{}:{}", bound.address().is_v6() ? '[' + name + ']' : name, bound.port());
    accept();
    thread_ = start_thread("berth-http", [this](const std::stop_token&) { io_.run(); });
  }
  BeastServer(const BeastServer&) = delete;
  BeastServer& operator=(const BeastServer&) = delete;

  ~BeastServer() override {
    io_.stop();
    thread_.join();
    // So that the pages that are still waiting are not made.
    for (const std::weak_ptr<Connection>& connection : connections_) {
      if (const auto open = connection.lock()) open->close();
    }
  }

  [[nodiscard]] std::string address() const override { return address_; }

 private:
  tcp::endpoint endpoint_of(const std::string& host, std::uint16_t port) {
    error_code not_numeric;
    const asio::ip::address address = asio::ip::make_address(host, not_numeric);
    if (!not_numeric) return {address, port};
    return tcp::resolver(io_).resolve(host, std::to_string(port)).begin()->endpoint();
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        // Out of descriptors, most likely: trying again at once would spin.
        pause_.expires_after(std::chrono::milliseconds(100));
        pause_.async_wait([this](error_code) { accept(); });
        return;
      }
      connections_.remove_if([](const std::weak_ptr<Connection>& old) { return old.expired(); });
      if (connections_.size() >= kMaxConnections) {
        if (const auto oldest = connections_.front().lock()) oldest->close();
        connections_.pop_front();
      }
      const auto connection = std::make_shared<Connection>(std::move(socket), handler_, pages_);
      connections_.push_back(connection);
      connection->read();
      accept();
    });
  }

  Handler handler_;
  asio::io_context io_{1};
  Worker pages_{"berth-pages", 4 * kMaxConnections};
  tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  std::list<std::weak_ptr<Connection>> connections_;  // Oldest first.
  std::string address_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::start(const std::string& host,
                                                              std::uint16_t port, Handler handler) {
  try {
    return std::make_unique<BeastServer>(host, port, std::move(handler));
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        fmt::format("cannot listen on {}:{}: {}", host, port, error.code().message()));
  }
}

}  // namespace berth
