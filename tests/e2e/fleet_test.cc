// What is shipped beside the agent. The scripts of tests/fleet hold the checks.

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <csignal>

#include "tests/support/cluster.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

void check_script(const std::string& name) {
  const Output output =
      run({"tests/fleet/" + name + "_test.sh"}, {"BERTH=" + built("berth")}, 10min);
  CHECK_MESSAGE(output.status == 0, output.out, output.err);
}

TEST_SUITE("fleet: monitoring, which needs Prometheus" * doctest::skip(!is_installed("promtool"))) {
  TEST_CASE("the alerts fire when they should, and have a runbook") { check_script("alerts"); }
  TEST_CASE("every query of the dashboard has data") { check_script("dashboard"); }
}

TEST_SUITE("fleet: the node map, which needs ChromeDriver" *
           doctest::skip(!is_installed("chromedriver"))) {
  TEST_CASE("the node map works in a browser") { check_script("node_map"); }
}

TEST_SUITE("fleet: the chart, which needs kube-apiserver and Helm" *
           doctest::skip(!is_installed("kube-apiserver") || !is_installed("helm"))) {
  TEST_CASE("each feature of the chart brings only what it needs") { check_script("chart"); }
}

TEST_SUITE("fleet: kubectl berth, which needs kube-apiserver, Helm and a network namespace" *
           doctest::skip(!is_installed("kube-apiserver") || !is_installed("helm") ||
                         !is_installed("ip") ||
                         run({"unshare", "--map-root-user", "--net", "true"}).status != 0)) {
  TEST_CASE("kubectl berth answers for a cluster, with no more than the chart's role") {
    check_script("cluster");
  }
}

TEST_SUITE("fleet: packages, which need lintian" * doctest::skip(!is_installed("lintian"))) {
  TEST_CASE("the packages are clean, and run by themselves") { check_script("packages"); }
}

TEST_CASE("systemd is told of readiness with no kubelet, of life, and of stopping") {
  const LoneKubelet node;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = node.root.path() + "/notify";
  path.copy(&address.sun_path[0], sizeof address.sun_path - 1);
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  REQUIRE(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  const auto is_told = [&](const std::string& text) {
    return eventually([&] {
      std::array<char, 256> message{};
      return ::read(socket.get(), message.data(), message.size() - 1) > 0 &&
             has(message.data(), text);
    });
  };
  Agent agent(node.flags(), {"NOTIFY_SOCKET=" + path, "WATCHDOG_USEC=2000000"});
  CHECK(is_told("READY=1"));
  CHECK(is_told("WATCHDOG=1"));
  CHECK(is_told("WATCHDOG=1"));
  agent.process().signal(SIGTERM);
  CHECK(is_told("STOPPING=1"));
}

}  // namespace
}  // namespace berth::test
