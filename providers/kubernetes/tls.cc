#include "providers/kubernetes/tls.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "base/os/descriptor.h"
#include "base/status.h"

namespace berth::kubernetes {
namespace {

// Loaded on first use: linked, it would cost a megabyte on the many nodes that publish nothing.
void* openssl() {
  static void* const library =
      ::dlopen(fmt::format("libssl.so.{}", OPENSSL_SHLIB_VERSION).c_str(), RTLD_NOW);
  return library;
}

// One of its functions, with the type that its header declares.
#define OPENSSL(name) reinterpret_cast<decltype(&::name)>(::dlsym(openssl(), #name))

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

absl::Status openssl_failure(std::string_view what) {
  const char* reason = OPENSSL(ERR_reason_error_string)(OPENSSL(ERR_get_error)());
  OPENSSL(ERR_clear_error)();
  return absl::UnavailableError(reason != nullptr ? fmt::format("{}: {}", what, reason)
                                                  : std::string(what));
}

Owned<BIO> as_stream(const std::string& text) {
  return {OPENSSL(BIO_new_mem_buf)(text.data(), static_cast<int>(text.size())),
          OPENSSL(BIO_free_all)};
}

std::vector<Owned<X509>> certificates_in(const std::string& text) {
  const Owned<BIO> stream = as_stream(text);
  std::vector<Owned<X509>> found;
  while (X509* one = OPENSSL(PEM_read_bio_X509)(stream.get(), nullptr, nullptr, nullptr))
    found.emplace_back(one, OPENSSL(X509_free));
  OPENSSL(ERR_clear_error)();
  return found;
}

absl::Status trust(SSL_CTX* context, const std::string& authority) {
  if (authority.empty()) {
    OPENSSL(SSL_CTX_set_default_verify_paths)(context);
    return absl::OkStatus();
  }
  const auto roots = certificates_in(authority);
  if (roots.empty())
    return absl::InvalidArgumentError("the certificate authority has no PEM certificate");
  X509_STORE* store = OPENSSL(SSL_CTX_get_cert_store)(context);
  for (const auto& root : roots) OPENSSL(X509_STORE_add_cert)(store, root.get());
  // As for Kubernetes' own clients, an intermediate authority may be the one that is trusted.
  OPENSSL(X509_STORE_set_flags)(store, X509_V_FLAG_PARTIAL_CHAIN);
  return absl::OkStatus();
}

absl::Status identify_as(SSL_CTX* context, const TlsIdentity& identity) {
  if (identity.certificate.empty()) return absl::OkStatus();
  const auto chain = certificates_in(identity.certificate);
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  const Owned<EVP_PKEY> key(OPENSSL(PEM_read_bio_PrivateKey)(as_stream(identity.key).get(), nullptr,
                                                             no_password, nullptr),
                            OPENSSL(EVP_PKEY_free));
  if (chain.empty() || !key || OPENSSL(SSL_CTX_use_certificate)(context, chain[0].get()) != 1 ||
      OPENSSL(SSL_CTX_use_PrivateKey)(context, key.get()) != 1)
    return openssl_failure("the client certificate and key cannot be used");
  for (std::size_t i = 1; i < chain.size(); ++i)
    OPENSSL(SSL_CTX_ctrl)(context, SSL_CTRL_CHAIN_CERT, 1, chain[i].get());
  return absl::OkStatus();
}

absl::StatusOr<Owned<SSL>> new_session(const TlsIdentity& identity) {
  if (openssl() == nullptr)
    return absl::FailedPreconditionError(fmt::format(
        "TLS needs OpenSSL's libssl.so.{}, which cannot be loaded", OPENSSL_SHLIB_VERSION));
  const Owned<SSL_CTX> context(OPENSSL(SSL_CTX_new)(OPENSSL(TLS_client_method)()),
                               OPENSSL(SSL_CTX_free));
  if (!context) return openssl_failure("OpenSSL does not start");
  OPENSSL(SSL_CTX_ctrl)(context.get(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  OPENSSL(SSL_CTX_ctrl)(context.get(), SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, nullptr);
  // HTTP's own framing shows a reply that was cut short.
  OPENSSL(SSL_CTX_set_options)(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  OPENSSL(SSL_CTX_set_verify)(context.get(), SSL_VERIFY_PEER, nullptr);
  RETURN_IF_ERROR(trust(context.get(), identity.authority));
  RETURN_IF_ERROR(identify_as(context.get(), identity));

  Owned<SSL> session(OPENSSL(SSL_new)(context.get()), OPENSSL(SSL_free));
  if (!session) return openssl_failure("OpenSSL does not start");
  std::string name = identity.server_name;
  if (OPENSSL(X509_VERIFY_PARAM_set1_ip_asc)(OPENSSL(SSL_get0_param)(session.get()),
                                             name.c_str()) != 1) {
    if (OPENSSL(SSL_set1_host)(session.get(), name.c_str()) != 1)
      return openssl_failure("the server's name cannot be verified");
    OPENSSL(SSL_ctrl)(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                      name.data());
  }
  return session;
}

absl::Status await(int socket, short event, int cancel, TimePoint deadline) {
  std::array<pollfd, 2> wanted = {
      {{.fd = socket, .events = event}, {.fd = cancel, .events = POLLIN}}};
  while (wanted[0].revents == 0) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return absl::DeadlineExceededError("no answer in time");
    ::poll(wanted.data(), wanted.size(), static_cast<int>(left));
    if (wanted[1].revents != 0) return absl::CancelledError("stopped");
  }
  return absl::OkStatus();
}

absl::StatusOr<Descriptor> dial_address(const addrinfo& address, int cancel, TimePoint deadline) {
  Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS)
    return absl::UnavailableError(message_of(errno_status("cannot connect")));
  RETURN_IF_ERROR(await(socket.get(), POLLOUT, cancel, deadline));
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return errno_status("cannot connect", error);
  // A watch is silent for long, and its server may have vanished.
  for (const auto& [level, option, value] : {std::array<int, 3>{SOL_SOCKET, SO_KEEPALIVE, 1},
                                             {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                                             {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                                             {IPPROTO_TCP, TCP_KEEPCNT, 3},
                                             {IPPROTO_TCP, TCP_NODELAY, 1}}) {
    ::setsockopt(socket.get(), level, option, &value, sizeof value);
  }
  return socket;
}

absl::StatusOr<Descriptor> dial(const HttpsUrl& server, int cancel, TimePoint deadline) {
  const addrinfo wish{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error =
          ::getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &wish, &first))
    return absl::UnavailableError(::gai_strerror(error));
  const Owned<addrinfo> addresses(first, ::freeaddrinfo);
  absl::StatusOr<Descriptor> socket;
  for (const addrinfo* address = first; address != nullptr && !socket.ok();
       address = address->ai_next) {
    // One that drops packets must leave time for the next.
    const TimePoint now = Clock::now();
    socket = dial_address(*address, cancel,
                          address->ai_next != nullptr ? now + (deadline - now) / 3 : deadline);
  }
  return socket;
}

class Session final : public TlsConnection {
 public:
  Session(Descriptor socket, Owned<SSL> session, int cancel)
      : socket_(std::move(socket)), session_(std::move(session)), cancel_(cancel) {
    OPENSSL(SSL_set_fd)(session_.get(), socket_.get());
  }

  absl::Status shake_hands(TimePoint deadline) {
    const auto done = persist([&] { return OPENSSL(SSL_connect)(session_.get()); }, deadline);
    if (const long verdict = OPENSSL(SSL_get_verify_result)(session_.get()); verdict != X509_V_OK)
      return absl::UnauthenticatedError(fmt::format(
          "its certificate is not trusted: {}", OPENSSL(X509_verify_cert_error_string)(verdict)));
    return done.ok() && *done == 0 ? absl::UnavailableError("it hung up") : done.status();
  }

  absl::Status write(std::string_view bytes, TimePoint deadline) override {
    const auto send = [&] {
      return OPENSSL(SSL_write)(session_.get(), bytes.data(), static_cast<int>(bytes.size()));
    };
    return persist(send, deadline).status();
  }

  absl::Status read(std::string& bytes, TimePoint deadline) override {
    std::array<char, 4096> buffer{};
    const auto receive = [&] {
      return OPENSSL(SSL_read)(session_.get(), buffer.data(), buffer.size());
    };
    ASSIGN_OR_RETURN(const int size, persist(receive, deadline));
    bytes.append(buffer.data(), static_cast<std::size_t>(size));
    return absl::OkStatus();
  }

  [[nodiscard]] bool is_quiet() const override {
    pollfd wanted{.fd = socket_.get(), .events = POLLIN};
    return ::poll(&wanted, 1, 0) == 0;
  }

 private:
  // Repeats a call until it no longer has to wait. 0 is the end of the stream.
  absl::StatusOr<int> persist(const std::function<int()>& call, TimePoint deadline) {
    for (;;) {
      OPENSSL(ERR_clear_error)();
      const int result = call();
      const int system_error = errno;
      if (result > 0) return result;
      const int error = OPENSSL(SSL_get_error)(session_.get(), result);
      if (error == SSL_ERROR_ZERO_RETURN) return 0;
      if (error == SSL_ERROR_SYSCALL) return errno_status("the connection broke", system_error);
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
        return openssl_failure("TLS");
      RETURN_IF_ERROR(
          await(socket_.get(), error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, cancel_, deadline));
    }
  }

  Descriptor socket_;
  Owned<SSL> session_;
  int cancel_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TlsConnection>> TlsConnection::open(const HttpsUrl& server,
                                                                   const TlsIdentity& identity,
                                                                   int cancel, TimePoint deadline) {
  ASSIGN_OR_RETURN(Owned<SSL> state, new_session(identity));
  ASSIGN_OR_RETURN(Descriptor socket, dial(server, cancel, deadline));
  auto session = std::make_unique<Session>(std::move(socket), std::move(state), cancel);
  RETURN_IF_ERROR(session->shake_hands(deadline));
  return session;
}

}  // namespace berth::kubernetes
