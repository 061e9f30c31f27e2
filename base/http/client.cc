#include "base/http/client.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <optional>

#include "base/status.h"

namespace berth {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace ssl = boost::asio::ssl;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t kMostReplyHeaderBytes = 64 * kKiB;
constexpr std::size_t kMostStreamBytes = 64 * kMiB;

absl::StatusOr<ssl::context> make_context(const TlsIdentity& identity) {
  std::string_view failure = "OpenSSL does not start";
  try {
    ssl::context context(ssl::context::tls_client);
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    context.set_verify_mode(ssl::verify_peer);
    failure = "the certificate authority has no PEM certificate";
    if (identity.authority.empty()) {
      context.set_default_verify_paths();
    } else {
      context.add_certificate_authority(asio::buffer(identity.authority));
      // As for Kubernetes' own clients, an intermediate authority may be the one that is trusted.
      X509_STORE_set_flags(SSL_CTX_get_cert_store(context.native_handle()),
                           X509_V_FLAG_PARTIAL_CHAIN);
    }
    if (identity.certificate.empty()) return context;
    failure = "the client certificate and key cannot be used";
    // OpenSSL would ask on the terminal for the password of an encrypted key.
    context.set_password_callback([](std::size_t, ssl::context::password_purpose) { return ""; });
    context.use_certificate_chain(asio::buffer(identity.certificate));
    context.use_private_key(asio::buffer(identity.key), ssl::context::pem);
    return context;
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(std::string(failure) + ": " + error.code().message());
  }
}

absl::Status reply_too_large(std::size_t limit) {
  return absl::ResourceExhaustedError("its reply is larger than " + format_bytes(limit));
}

absl::Status to_status(const error_code& error) {
  if (!error) return absl::OkStatus();
  if (error == asio::error::timed_out) return absl::DeadlineExceededError("no answer in time");
  if (error == asio::error::operation_aborted) return absl::CancelledError("stopped");
  if (error == asio::error::eof || error == ssl::error::stream_truncated ||
      error == http::error::end_of_stream || error == http::error::partial_message)
    return absl::UnavailableError("it hung up");
  if (error.category() == make_error_code(http::error::bad_version).category())
    return absl::DataLossError("its reply is not HTTP: " + error.message());
  return absl::UnavailableError(error.message());
}

class BeastConnection final : public HttpsConnection {
 public:
  BeastConnection(ssl::context context, std::string authority, int cancel)
      : context_(std::move(context)), authority_(std::move(authority)) {
    if (cancel < 0) return;
    cancel_.assign(::fcntl(cancel, F_DUPFD_CLOEXEC, 0));
    cancel_.async_wait(asio::posix::stream_descriptor::wait_read,
                       [this](const error_code& error) { cancelled_ = !error; });
  }

  absl::Status connect(const HttpsUrl& server, TimePoint deadline) {
    error_code error;
    const auto addresses =
        tcp::resolver(io_).resolve(server.host, std::to_string(server.port), error);
    auto left = static_cast<int>(addresses.size());
    for (const auto& address : addresses) {
      // An address that drops packets must leave time for the next.
      const TimePoint now = Clock::now();
      error = await(--left > 0 ? now + (deadline - now) / 3 : deadline,
                    [&](auto done) { socket().async_connect(address.endpoint(), done); });
      if (!error) break;
      close();
    }
    RETURN_IF_ERROR(with_context(to_status(error), "cannot connect"));
    // A watch is silent for long, and its server may have vanished.
    for (const auto& [level, option, value] : {std::array<int, 3>{SOL_SOCKET, SO_KEEPALIVE, 1},
                                               {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                                               {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                                               {IPPROTO_TCP, TCP_KEEPCNT, 3},
                                               {IPPROTO_TCP, TCP_NODELAY, 1}}) {
      ::setsockopt(socket().native_handle(), level, option, &value, sizeof value);
    }
    return absl::OkStatus();
  }

  absl::Status shake_hands(std::string name, TimePoint deadline) {
    SSL* const session = stream_.native_handle();
    // OpenSSL's own check of the name says why it fails, and Asio's does not.
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) != 1) {
      if (SSL_set1_host(session, name.c_str()) != 1)
        return absl::UnavailableError("the server's name cannot be verified");
      SSL_set_tlsext_host_name(session, name.data());
    }
    const error_code error = await(
        deadline, [&](auto done) { stream_.async_handshake(ssl::stream_base::client, done); });
    if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK)
      return absl::UnauthenticatedError(std::string("its certificate is not trusted: ") +
                                        X509_verify_cert_error_string(verdict));
    return to_status(error);
  }

  absl::StatusOr<HttpsReply> send(const HttpsRequest& request, TimePoint deadline) override {
    keep_alive_ = false;
    http::request<http::string_body> message;
    message.method_string(std::string(request.method));
    message.target(request.target);
    message.set(http::field::host, authority_);
    for (const auto& [name, value] : request.headers) message.set(name, value);
    message.body() = request.body;
    message.prepare_payload();
    RETURN_IF_ERROR(
        to_status(await(deadline, [&](auto done) { http::async_write(stream_, message, done); })));
    return receive(request, deadline);
  }

  bool is_reusable() override {
    // Between requests, anything to read means that the server has hung up.
    pollfd wanted{.fd = socket().native_handle(), .events = POLLIN};
    return keep_alive_ && ::poll(&wanted, 1, 0) == 0;
  }

 private:
  tcp::socket& socket() { return stream_.next_layer(); }

  void close() {
    error_code ignored;
    ignored = socket().close(ignored);
  }

  // Runs the operation that `start` begins, with the handler that it is given.
  template <typename Start>
  error_code await(TimePoint deadline, const Start& start) {
    std::optional<error_code> result;
    io_.restart();
    start([&result](const error_code& error, auto&&...) { result = error; });
    while (!result && !cancelled_ && Clock::now() < deadline) io_.run_one_until(deadline);
    if (result) return *result;
    close();
    while (!result) io_.run_one();
    return cancelled_ ? asio::error::operation_aborted : asio::error::timed_out;
  }

  absl::StatusOr<HttpsReply> receive(const HttpsRequest& request, TimePoint deadline) {
    http::response_parser<http::string_body> parser;
    parser.header_limit(kMostReplyHeaderBytes);
    parser.body_limit(request.consume ? kMostStreamBytes : request.max_reply_bytes);
    boost::beast::flat_buffer input(kMostReplyHeaderBytes);
    input.reserve(16 * kKiB);  // One TLS record.
    while (!parser.is_done()) {
      error_code error =
          await(deadline, [&](auto done) { http::async_read_some(stream_, input, parser, done); });
      // Many servers close without TLS's farewell. HTTP's own framing shows a reply cut short.
      if (error == ssl::error::stream_truncated && parser.is_header_done()) parser.put_eof(error);
      if (error == http::error::body_limit || parser.get().body().size() > request.max_reply_bytes)
        return reply_too_large(request.max_reply_bytes);
      RETURN_IF_ERROR(to_status(error));
      if (request.consume && parser.is_header_done() && parser.get().result() == http::status::ok) {
        RETURN_IF_ERROR(request.consume(parser.get().body()));
        deadline = Clock::now() + request.longest_quiet;
      }
    }
    keep_alive_ = parser.keep_alive();
    auto reply = parser.release();
    return HttpsReply{.status = reply.result_int(),
                      .retry_after = std::string(reply[http::field::retry_after]),
                      .body = std::move(reply.body())};
  }

  asio::io_context io_{1};
  ssl::context context_;
  ssl::stream<tcp::socket> stream_{io_, context_};
  asio::posix::stream_descriptor cancel_{io_};
  std::string authority_;
  bool cancelled_ = false;
  bool keep_alive_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpsConnection>> HttpsConnection::open(const HttpsUrl& server,
                                                                       const TlsIdentity& identity,
                                                                       int cancel,
                                                                       TimePoint deadline) {
  ASSIGN_OR_RETURN(ssl::context context, make_context(identity));
  auto connection =
      std::make_unique<BeastConnection>(std::move(context), server.authority(), cancel);
  RETURN_IF_ERROR(connection->connect(server, deadline));
  RETURN_IF_ERROR(connection->shake_hands(identity.server_name, deadline));
  return connection;
}

}  // namespace berth
