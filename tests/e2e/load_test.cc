// The agent under clients and peers that misbehave.

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/os/unix_socket.h"
#include "base/rpc/clients.h"
#include "tests/support/fixtures.h"
#include "tests/support/raw_calls.h"

namespace berth::test {
namespace {

bool is_hung_up(const Descriptor& connection) {
  pollfd watched{.fd = connection.get(), .events = POLLRDHUP};
  return ::poll(&watched, 1, 0) == 1;
}

struct ConnectedClients {
  ConnectedClients() {
    Words names = {"greedy", "modest", "silent"};
    for (std::size_t i = 0; i < rpc::Clients::kNewConnections; ++i)
      names.push_back(fmt::format("new-{}", i));
    for (const std::string& name : names) {
      std::array<int, 2> ends{};
      REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
      servers_ends[name] = Descriptor(ends[0]);
      clients_ends[name] = Descriptor(ends[1]);
      REQUIRE(clients.add(ends[0], now));
    }
  }
  // Whether the call is served. Its reply is never read.
  bool call(const std::string& name, std::size_t reply_bytes = 0) {
    const auto connection = clients.begin_call(servers_ends.at(name).get(), now);
    if (connection) clients.add_reply(*connection, reply_bytes, now);
    return connection != nullptr;
  }
  [[nodiscard]] bool is_dropped(const std::string& name) const {
    return is_hung_up(clients_ends.at(name));
  }

  rpc::Clients clients{"a socket"};
  std::map<std::string, Descriptor> servers_ends;
  std::map<std::string, Descriptor> clients_ends;
  TimePoint now = TimePoint() + 1h;
};

TEST_CASE_FIXTURE(
    ConnectedClients,
    "a socket's calls and unread replies are bounded, and each connection keeps a few") {
  REQUIRE(call("modest"));
  std::size_t reply_bytes = 0;
  std::size_t expected = rpc::Clients::kMostCalls - 1;
  SUBCASE("by their number") {}
  SUBCASE("by their size") {
    reply_bytes = kMiB;
    expected = 32;
  }
  std::size_t accepted = 0;
  while (accepted <= expected && call("greedy", reply_bytes)) ++accepted;
  CHECK(accepted == expected);
  CHECK(is_dropped("greedy"));
  CHECK(is_dropped("silent"));
  CHECK(!call("silent"));
  CHECK(call("modest"));
  CHECK(call("new-0"));
  CHECK(!is_dropped("modest"));
  CHECK(clients.next_add() > now);
}

TEST_CASE_FIXTURE(ConnectedClients,
                  "a client that has stopped reading goes before one that is busy") {
  REQUIRE(call("silent", rpc::Clients::kMostReplyBytes));
  now += 1min;
  for (int i = 0; i < 10; ++i) CHECK(call("greedy", kKiB));
  CHECK(is_dropped("silent"));
}

TEST_CASE("clients that never read are dropped, and the others are served") {
  const TemporaryDirectory folder;
  const std::string socket = folder.path() + "/s.sock";
  const rpc::Bytes reply = rpc::share(std::string(256 * kKiB, 'x'));
  const auto server = must(rpc::Server::start(
      socket, {{"/a.A/Get",
                {.handle = [&](const auto&, const rpc::CallPtr& call) { call->reply(reply); }}}}));
  const auto early = connect(socket);
  REQUIRE(early->call("/a.A/Get", "", 20s).ok());
  std::vector<Descriptor> greedy(32);
  for (Descriptor& client : greedy) client = must(connect_socket(socket));
  const std::string bytes = start_of_calls("/a.A/Get", 256);
  for (const Descriptor& client : greedy)
    ::send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  CHECK(early->call("/a.A/Get", "", 1min).ok());
  CHECK(eventually([&] { return std::ranges::all_of(greedy, is_hung_up); }, 2min));
  CHECK(connect(socket)->call("/a.A/Get", "", 1min).ok());
}

TEST_CASE_FIXTURE(LoneKubelet, "a crowd shares the pages that are made, at most one a second") {
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  // Each page that is made has other ages of its sources.
  std::set<std::string> pages;
  const TimePoint start = Clock::now();
  for (int i = 0; i < 200; ++i) pages.insert(agent.get("/node.json").body);
  CHECK(std::ssize(pages) <= 1 + ((Clock::now() - start) / 1s));
}

TEST_CASE_FIXTURE(LoneKubelet, "an agent that cannot have its socket back asks for a restart") {
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  // A file takes the socket's place in one step, so the agent cannot win a race for it.
  must(write_file(agent.socket(), ""));
  CHECK(eventually([&] { return agent.get("/healthz").status == 503; }));
  CHECK(has(agent.get("/healthz").body, "cannot be served again"));
}

TEST_CASE_FIXTURE(LoneKubelet, "a socket that is removed is served again") {
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  const auto early = connect(agent.socket());
  remove_tree(parent_of(agent.fresh_socket()));
  must(remove_file(agent.socket()));
  for (const std::string& socket : {agent.socket(), agent.fresh_socket()}) {
    REQUIRE(eventually([&] { return rpc::Client::connect(socket, {}).ok(); }));
    CHECK(connect(socket)->call(SimulatedKubelet::kList, "", 20s).ok());
  }
  CHECK(early->call(SimulatedKubelet::kList, "", 20s).ok());
}

TEST_CASE_FIXTURE(LoneKubelet, "a storm of SIGHUP neither stops the probes nor hides SIGTERM") {
  // A sanitizer makes a reload twenty times slower, so that on a busy host one reload of 1,000
  // rules could count as a stall.
  constexpr int kRules = kSanitized ? 100 : 1000;
  std::string rules;
  for (int i = 0; i < kRules; ++i)
    rules += fmt::format("{{match: {{namespace: 'team-{}-.*'}}, align: numa}},", i);
  const std::string config = root.path() + "/config.yaml";
  must(write_file(config, "policies: [{policy: closest, rules: [" + rules + "]}]"));
  must(kubelet.start());
  Agent agent(flags() + Words{"--config", config});
  std::atomic<int> signals = 0;
  std::jthread storm([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++signals) {
      agent.process().signal(SIGHUP);
      std::this_thread::sleep_for(1ms);
    }
  });
  REQUIRE(eventually([&] { return occurrences(agent.log(), "config reloaded") >= 3; }, 2min));
  CHECK(agent.get("/healthz").status == 200);
  agent.process().signal(SIGTERM);
  CHECK(eventually([&] { return has(agent.log(), "stopping"); }));
  storm = {};
  CHECK(occurrences(agent.log(), "config reloaded") < signals / 10);
}

TEST_CASE_FIXTURE(LoneKubelet, "a byte that is not UTF-8 spoils only its own text") {
  std::string bytes = busy_list.SerializeAsString();
  const std::size_t at = bytes.find("0000:41:00.0");
  REQUIRE(at != std::string::npos);
  bytes[at] = '\xff';
  kubelet.answer(SimulatedKubelet::kList,
                 [reply = rpc::share(bytes)](const std::string&, const rpc::CallPtr& call) {
                   call->reply(reply);
                 });
  must(kubelet.start());
  const Output output = berth(Words{"status", "-o", "json"} + flags());
  CHECK(has(output.out, "\"?000:41:00.0\""));
  CHECK(from_json<v1::Node>(output.out).pods_size() == busy_list.pod_resources_size());
}

}  // namespace
}  // namespace berth::test
