// The agent under clients and peers that misbehave.

#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/rpc/call_budget.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

TEST_CASE("a socket's calls and unread replies are bounded, and each connection keeps a few") {
  rpc::CallBudget budget;
  std::size_t reply_bytes = 0;
  std::size_t expected = rpc::CallBudget::kMostCalls;
  SUBCASE("by their number") {}
  SUBCASE("by their size") {
    reply_bytes = kMiB;
    expected = 32;
  }
  std::size_t accepted = 0;
  for (; accepted <= expected && budget.begin_call("greedy"); ++accepted)
    budget.add_reply(reply_bytes);
  CHECK(accepted == expected);
  CHECK(budget.begin_call("modest"));
  budget.end_call("modest", 0);
  budget.end_call("greedy", reply_bytes);
  CHECK(budget.begin_call("greedy"));
}

TEST_CASE("past the bound, a greedy client is refused, and others are served") {
  const TemporaryDirectory folder;
  const std::string socket = folder.path() + "/s.sock";
  std::atomic<std::size_t> held = 0;
  std::atomic<std::size_t> refused = 0;
  std::atomic<std::size_t> ended = 0;
  const auto server = must(rpc::Server::start(
      socket, {{"/a.A/Hang", {.handle = [&](const std::string&, const rpc::CallPtr&) { ++held; }}},
               {"/a.A/Echo", {.handle = [](const std::string& text, const rpc::CallPtr& call) {
                  call->reply(rpc::share(text));
                }}}}));
  constexpr std::size_t kConnections = 21;
  constexpr std::size_t kCalls = kConnections * 250;
  std::stop_source hang_up;
  std::vector<std::unique_ptr<rpc::Client>> greedy;
  while (greedy.size() < kConnections)
    greedy.push_back(must(rpc::Client::connect(socket, {.stop = hang_up.get_token()})));
  for (std::size_t i = 0; i < kCalls; ++i) {
    greedy[i % kConnections]->start_call(
        "/a.A/Hang", "", 5min, [&](const absl::StatusOr<std::string>& reply) {
          refused += absl::IsResourceExhausted(reply.status()) ? 1 : 0;
          ++ended;
        });
  }
  CHECK(eventually([&] { return held + refused == kCalls; }, 2min));
  CHECK(held <=
        rpc::CallBudget::kMostCalls + (kConnections * rpc::CallBudget::kCallsOfEachConnection));
  CHECK(connect(socket)->call("/a.A/Echo", "x", 20s).ok());
  hang_up.request_stop();
  REQUIRE(eventually([&] { return ended == kCalls; }, 2min));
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
  std::string rules;
  for (int i = 0; i < 1000; ++i)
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
