// Past each stated limit comes a quick, clear refusal, and the agent keeps to its bounds.

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>

#include "agent/daemon/own_affinity.h"
#include "base/os/process_setup.h"
#include "base/os/unix_socket.h"
#include "base/rpc/clients.h"
#include "tests/support/fixtures.h"
#include "tests/support/process_stats.h"

namespace berth::test {
namespace {

std::string repeated(std::string_view text, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += text;
  return whole;
}

// With 1 GiB of memory and 20 s of CPU. A sanitizer needs more of both.
void check_refusal(const Words& arguments, const std::string& complaint) {
  const Words caps = kSanitized ? Words() : Words{"prlimit", "--data=1073741824", "--cpu=20"};
  const Output output = run(caps + Words{built("berth")} + arguments);
  CHECK_MESSAGE((output.status == 1 || output.status == 2), complaint);
  CHECK_MESSAGE(has(output.err, complaint), output.err.substr(0, 500));
}

std::string billion_laughs() {
  std::string text = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 10; ++level)
    text +=
        fmt::format("a{0}: &a{0} [{1}]\n", level, repeated(fmt::format("*a{}, ", level - 1), 10));
  return text;
}

TEST_CASE("a config past a limit is refused") {
  const TemporaryDirectory folder;
  const std::string file = folder.path() + "/c.yaml";
  for (const auto& [text, complaint] : std::vector<std::pair<std::string, std::string>>{
           {repeated("# padding\n", 200'000), "larger than"},
           {billion_laughs(), "more than 200000 values"},
           {"export_labels: [" + repeated("a,", 400'000) + ']', "more than 200000 values"},
           {"export_labels: " + std::string(1'000'000, '['), "more than 200000 values"},
           {"export_labels: [&a " + std::string(500'000, 'x') + repeated(", *a", 9000) + ']',
            "its aliases stand for more"},
           {"silence: &a {<<: *a}", "an alias is inside"},
           {"export_labels: ['" + repeated("\\pL", 20'000) + "']", "is longer than 32Ki"},
           {"export_labels: ['" + repeated("\\pL", 2000) + "']", "more than 100 Unicode classes"},
           {"export_labels: ['.{1,900}']", "repeats too much"},
           {"silence: [" + repeated("{kind: split_core, pod: '.{1,200}'},", 9000) + ']',
            "patterns are too large together"},
           {"devices: [" + repeated("{name: a.io/b},", 17) + ']', "more than 16 resources"}}) {
    must(write_file(file, text));
    check_refusal({"config", "check", file}, complaint);
  }
}

TEST_CASE("a manifest or a list of profiles past a limit is refused") {
  const TemporaryDirectory folder;
  const std::string file = folder.path() + "/in.yaml";
  const std::string replicas =
      "kind: Deployment\nmetadata: {name: d}\nspec: {replicas: 2000, template: {spec: {containers: "
      "[{name: c}]}, metadata: {labels: {a: ";
  for (const auto& [command, text, complaint] : std::vector<std::array<std::string, 3>>{
           {"plan", std::string(17 * kMiB, ' '), "larger than"},
           {"plan", '[' + repeated("a,", 7'000'000) + ']', "more than 1000000 values"},
           {"plan", std::string(4'000'000, '['), "more than 1000000 values"},
           {"plan", repeated("---\n", 500'000), "more than 50000 documents"},
           {"plan", repeated("--- {}\n", 570'000), "more than 50000 documents"},
           {"plan", repeated("-\n", 900'000), "too many values for its size"},
           {"plan", billion_laughs(), "more than 1000000 values"},
           {"plan", replicas + std::string(kMiB, 'x') + "}}}}",
            "the pods to plan take more than 64"},
           {"profiles", billion_laughs(), "more than 1000000 values"},
           {"profiles", repeated("- {name: a}\n", 10'001), "more than 10000 items"}}) {
    must(write_file(file, text));
    check_refusal({command, "--from", recording("busy"), file}, complaint);
  }
}

TEST_CASE("a snapshot past a limit is refused") {
  for (const auto& [name, text, complaint] : std::vector<std::array<std::string, 3>>{
           {"list.json", "{\"podResources\": [" + repeated("0,", 5'000'000) + "0]}",
            "more than five million values"},
           {"list.json", "{\"podResources\": [" + repeated("{},", 1'000'000) + "{}]}",
            "too many objects and lists for its size"},
           {"topology.xml", "<topology>" + repeated("<object type=\"Misc\">", 100'000),
            "nested over 128 deep"},
           {"topology.xml", repeated("<!---->", 1'000'000), "is not a whole hwloc XML topology"}}) {
    const TemporaryDirectory folder;
    for (const std::string file : {"topology.xml", "list.json", "allocatable.json"})
      must(write_file(folder.path() + '/' + file,
                      file == name ? text : must(read_file(recording("busy/" + file)))));
    check_refusal({"status", "--from", folder.path()}, complaint);
  }
}

TEST_CASE_FIXTURE(LoneKubelet, "a reply with too many entries is refused before it is parsed") {
  kubelet.answer(SimulatedKubelet::kList,
                 [reply = rpc::share(repeated({"\n\0", 2}, 10'000'000))](
                     const std::string&, const rpc::CallPtr& call) { call->reply(reply); });
  must(kubelet.start());
  check_refusal(Words{"status", "--kubelet-timeout=30s"} + flags(),
                "List: the reply has too many entries");
}

TEST_CASE_FIXTURE(LoneKubelet, "clients past the limit are turned away, and the socket lives on") {
  prepare_process();
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  const auto early = connect(agent.socket());
  CHECK(absl::IsResourceExhausted(
      early->call("/berth.v1.NodeService/Plan", std::string(5 * kMiB, '\0'), 20s).status()));
  {
    std::vector<Descriptor> idle(rpc::Clients::kMostConnections + 20);
    for (Descriptor& client : idle) client = must(connect_socket(agent.socket()));
    REQUIRE(
        eventually([&] { return has(agent.log(), "refusing clients, since 512 are connected"); }));
    CHECK(!rpc::Client::connect(agent.socket(), {}).ok());
    CHECK(early->call(SimulatedKubelet::kList, "", 20s).ok());
    CHECK(agent.get("/readyz").status == 200);
  }
  CHECK(eventually([&] { return rpc::Client::connect(agent.socket(), {}).ok(); }));
}

TEST_CASE_FIXTURE(LoneKubelet, "watchers past the limit are refused") {
  prepare_process();
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  for (const std::string method : {"/grpc.health.v1.Health/Watch", "/berth.v1.NodeService/Watch"})
    CHECK(streams_until_refusal(agent.socket(), method) == 256);
}

TEST_CASE_FIXTURE(LoneKubelet,
                  "a header that trickles in is limited too, and slow clients starve no probe") {
  must(kubelet.start());
  const Agent agent(flags());
  agent.wait_until_ready();
  const Descriptor socket = connect_tcp(agent.port());
  const auto send = [](const Descriptor& to, const std::string& text) {
    ::send(to.get(), text.data(), text.size(), MSG_NOSIGNAL);
  };
  send(socket, "GET /healthz HTTP/1.1\r\nX");
  for (int line = 0; line < 20; ++line) {
    send(socket, ": " + std::string(1000, 'x') + "\r\nX");
    REQUIRE(agent.get("/healthz").status == 200);  // By then the agent has read that much.
  }
  std::array<char, 13> status{};
  CHECK(::read(socket.get(), status.data(), status.size() - 1) > 0);
  CHECK(std::string(status.data()) == "HTTP/1.1 431");

  std::vector<Descriptor> crowd(300);
  for (std::size_t i = 0; i < crowd.size(); ++i) {
    crowd[i] = connect_tcp(agent.port());
    send(crowd[i], i % 2 == 0 ? "GET /met" : repeated("GET /metrics HTTP/1.1\r\n\r\n", 100));
    if (i % 50 == 49) CHECK(agent.get("/readyz").status == 200);
  }
}

TEST_SUITE("the agent's own threads, which a sanitizer changes" * doctest::skip(kSanitized)) {
  TEST_CASE_FIXTURE(LoneKubelet, "a host with 256 CPUs gets no more threads") {
    must(kubelet.start());
    Agent agent(flags(), {"LD_PRELOAD=" + built("tests/libmany-cpus.so")});
    agent.wait_until_ready();
    CHECK(
        has(must(read_file(fmt::format("/proc/{}/maps", agent.process().pid()))), "libmany-cpus"));
    CHECK(status_field(agent.process().pid(), "Threads:") < 25);
  }
}

TEST_SUITE("affinity, which needs two CPUs" * doctest::skip(allowed_cpus().size() < 2)) {
  TEST_CASE_FIXTURE(LoneKubelet,
                    "the agent's threads keep off exclusive CPUs, and return to them") {
    const CpuSet all = allowed_cpus();
    PodList list = pods_named({"pinned"});
    list.mutable_pod_resources(0)->mutable_containers(0)->add_cpu_ids(all.first());
    kubelet.set_list(list);
    must(kubelet.start());
    Agent agent(flags());
    const auto all_threads_have = [&](const CpuSet& cpus) {
      return eventually([&] {
        return std::ranges::all_of(
            list_directory(fmt::format("/proc/{}/task", agent.process().pid())),
            [&](const std::string& thread) { return allowed_cpus(std::stoi(thread)) == cpus; });
      });
    };
    CHECK(all_threads_have(all - CpuSet{all.first()}));
    kubelet.set_list({});
    CHECK(all_threads_have(all));
  }
}

}  // namespace
}  // namespace berth::test
