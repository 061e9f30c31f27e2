#include "agent/serve/http_server.h"

#include <fmt/format.h>

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <list>
#include <optional>
#include <thread>

namespace berth {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t kMaxConnections = 64;
constexpr std::uint32_t kMaxHeaderBytes = 16 * 1024;
// For one request and its reply, waiting for it included.
constexpr std::chrono::seconds kExchangeTime(30);

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const HttpServer::Handler& handler)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), handler_(&handler) {}

  void read() {
    timer_.expires_after(kExchangeTime);
    timer_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
    response_ = {};
    auto& parser = parser_.emplace();
    parser.header_limit(kMaxHeaderBytes);
    http::async_read_header(
        socket_, buffer_, parser,
        [self = shared_from_this(), &parser](error_code error, std::size_t) {
          if (error == http::error::header_limit) {
            self->write({.status = 431, .body = "the request's header is too large\n"}, false,
                        false);
          } else if (!error) {
            // A body is never read, so the connection cannot be used again after one.
            self->answer(parser.get(), parser.is_done() && parser.get().keep_alive());
          }
        });
  }

  void close() {
    error_code ignored;
    ignored = socket_.close(ignored);
  }

 private:
  void answer(const http::request<http::empty_body>& request, bool keep_alive) {
    const bool head = request.method() == http::verb::head;
    const std::string_view target(request.target().data(), request.target().size());
    if (head || request.method() == http::verb::get) {
      write((*handler_)(target.substr(0, target.find('?'))), keep_alive, head);
    } else {
      response_.set(http::field::allow, "GET, HEAD");
      write({.status = 405, .body = "only GET and HEAD are served\n"}, keep_alive, false);
    }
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
  asio::steady_timer timer_;
  const HttpServer::Handler* handler_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::empty_body>> parser_;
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
    thread_ = std::thread([this] {
      ::pthread_setname_np(::pthread_self(), "berth-http");
      io_.run();
    });
  }
  BeastServer(const BeastServer&) = delete;
  BeastServer& operator=(const BeastServer&) = delete;

  ~BeastServer() override {
    io_.stop();
    thread_.join();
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
        connections_.front().lock()->close();
        connections_.pop_front();
      }
      const auto connection = std::make_shared<Connection>(std::move(socket), handler_);
      connections_.push_back(connection);
      connection->read();
      accept();
    });
  }

  Handler handler_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  std::list<std::weak_ptr<Connection>> connections_;  // Oldest first.
  std::string address_;
  std::thread thread_;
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
