// What a real API server cannot be made to do, from a stand-in that speaks TLS.

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "tests/support/cluster.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

void make_certificate(const std::string& stem, const std::string& name) {
  REQUIRE(run({"/usr/bin/env", "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
               "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=test", "-addext",
               "subjectAltName=" + name, "-keyout", stem + ".key", "-out", stem + ".crt"})
              .status == 0);
}

// Sends the same bytes after each request, and keeps the connection open.
class StandInApi {
 public:
  StandInApi(const std::string& folder, std::string reply, const std::string& name = "IP:127.0.0.1")
      : reply_(std::move(reply)) {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    make_certificate(folder + "/ca", name);
    SSL_CTX_use_certificate_file(context_.get(), (folder + "/ca.crt").c_str(), SSL_FILETYPE_PEM);
    SSL_CTX_use_PrivateKey_file(context_.get(), (folder + "/ca.key").c_str(), SSL_FILETYPE_PEM);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 8) != 0 ||
        ::getsockname(listener_.get(), generic, &size) != 0)
      must(errno_status("listen"));
    write_tree(folder,
               {{"kubeconfig", kubeconfig_for(ntohs(address.sin_port))}, {"token", "t0k\n"}});
    thread_ = std::jthread([this] { serve(); });
  }
  StandInApi(const StandInApi&) = delete;
  StandInApi& operator=(const StandInApi&) = delete;
  ~StandInApi() { ::shutdown(listener_.get(), SHUT_RDWR); }

  [[nodiscard]] std::vector<TimePoint> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

 private:
  void serve() {
    std::vector<Descriptor> open;
    for (int client = 0;
         (client = ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      open.emplace_back(client);
      const std::unique_ptr<SSL, decltype(&SSL_free)> tls(SSL_new(context_.get()), SSL_free);
      SSL_set_fd(tls.get(), client);
      std::array<char, 16384> request{};
      if (SSL_accept(tls.get()) <= 0 || SSL_read(tls.get(), request.data(), request.size()) <= 0)
        continue;
      {
        const std::lock_guard lock(mutex_);
        requests_.push_back(Clock::now());
      }
      if (!reply_.empty()) SSL_write(tls.get(), reply_.data(), static_cast<int>(reply_.size()));
    }
  }

  std::string reply_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context_{SSL_CTX_new(TLS_server_method()),
                                                             SSL_CTX_free};
  Descriptor listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  mutable std::mutex mutex_;
  std::vector<TimePoint> requests_;
  std::jthread thread_;
};

struct Watching : LoneKubelet {
  Watching() { must(kubelet.start()); }
  [[nodiscard]] Words watching() const {
    return flags() + Words{"--read-node-labels", "--state-dir", root.path() + "/state",
                           "--kubeconfig", root.path() + "/kubeconfig"};
  }
  void check_survives(const std::string& complaint) const {
    const Agent agent(watching());
    CHECK_MESSAGE(eventually([&] { return has(agent.log(), complaint); }), agent.log());
    agent.wait_until_ready();
    CHECK(agent.metric(R"(berth_publish_up{what="node"})") == 0);
  }
};

TEST_CASE_FIXTURE(Watching, "Retry-After is honoured") {
  const StandInApi api(root.path(),
                       "HTTP/1.1 429 Slow\r\nRetry-After: 3\r\nConnection: close\r\n"
                       "Content-Length: 0\r\n\r\n");
  const Agent agent(watching());
  REQUIRE(eventually([&] { return api.requests().size() >= 2; }));
  CHECK(api.requests()[1] - api.requests()[0] >= 3s);
  CHECK(occurrences(agent.log(), "the API server is throttling us") == 1);
}

TEST_CASE_FIXTURE(Watching, "an API server that hangs holds up neither serving nor stopping") {
  const StandInApi api(root.path(), "");
  Agent agent(watching());
  REQUIRE(eventually([&] { return !api.requests().empty(); }));
  agent.wait_until_ready();
  agent.process().signal(SIGTERM);
  CHECK(agent.process().wait(Clock::now() + 8s) == 0);
}

TEST_CASE_FIXTURE(Watching, "rubbish from the API server is named") {
  SUBCASE("not HTTP") {
    const StandInApi api(root.path(), "hello there\r\n\r\n");
    check_survives("its reply is not HTTP");
  }
  SUBCASE("too large") {
    const StandInApi api(root.path(), "HTTP/1.1 500 No\r\nContent-Length: 9000000\r\n\r\n" +
                                          std::string(5 * kMiB, 'x'));
    check_survives("its reply is larger than 4");
  }
  SUBCASE("nested without end") {
    const StandInApi api(root.path(), "HTTP/1.1 500 No\r\nContent-Length: 400000\r\n\r\n" +
                                          std::string(200000, '[') + std::string(200000, ']'));
    check_survives("the API server answers 500");
  }
}

TEST_CASE_FIXTURE(Watching, "no token is sent to a server that cannot prove its name") {
  SUBCASE("another authority") {
    const StandInApi api(root.path(), "");
    make_certificate(root.path() + "/ca", "IP:127.0.0.1");
    check_survives("certificate");
    CHECK(api.requests().empty());
  }
  SUBCASE("another name") {
    const StandInApi api(root.path(), "", "DNS:elsewhere.test");
    check_survives("mismatch");
    CHECK(api.requests().empty());
  }
  SUBCASE("a kubeconfig that waives the proof") {
    std::string text = kubeconfig_for(1);
    text.insert(text.find("server:"), "insecure-skip-tls-verify: true, ");
    write_tree(root.path(), {{"kubeconfig", text}});
    check_survives("insecure-skip-tls-verify is refused");
  }
}

TEST_CASE_FIXTURE(WholeNode, "the feature file has the labels, and never replaces another's file") {
  const std::string file = root.path() + "/features.d/berth";
  must(write_file(file, "theirs=1\n"));
  const Agent agent(flags() + Words{"--feature-file", file});
  REQUIRE(eventually([&] { return has(agent.log(), "exists and is not Berth's"); }));
  CHECK(must(read_file(file)) == "theirs=1\n");
  must(remove_file(file));
  CHECK(eventually([&] {
    return has(read_file(file).value_or(""), "\nberth.dev/gpu.product=Simulated-GPU\n");
  }));
}

}  // namespace
}  // namespace berth::test
