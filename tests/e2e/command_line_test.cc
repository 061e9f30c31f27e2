#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>

#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

using nlohmann::json;

std::string findings_of(const Output& check) { return summary(from_json<v1::Node>(check.out)); }

std::size_t widest_line(const std::string& text) {
  std::size_t widest = 0;
  for (const std::string_view line : split(text, '\n')) widest = std::max(widest, line.size());
  return widest;
}

struct CopiedRecording {
  CopiedRecording() { std::filesystem::copy(recording("drifted"), path); }
  [[nodiscard]] Output check() const { return berth({"check", "--from", path, "-o", "json"}); }
  TemporaryDirectory folder;
  std::string path = folder.path();
};

TEST_CASE("the recordings give the right answers") {
  const std::string busy = "split_core info split-labnode; split_core info mesh-labnode";
  const std::vector<std::tuple<std::string, int, std::string>> answers = {
      {"empty", 0, ""},
      {"defaults", 0, ""},
      {"busy", 0, busy},
      {"unaligned", 1, "numa_misaligned warning both-gpus-labnode; split_core info wide-labnode"},
      {"drifted", 1,
       "cpuset_drift error trainer-labnode; cpu_intruder warning trainer-labnode; " + busy}};
  for (const auto& answer : answers) {
    INFO(std::get<0>(answer));
    const Output check = berth({"check", "--from", recording(std::get<0>(answer)), "-o", "json"});
    CHECK(check.status == std::get<1>(answer));
    CHECK(findings_of(check) == std::get<2>(answer));
    CHECK(check.err == "");
    const Output status = berth({"status", "--from", recording(std::get<0>(answer))});
    CHECK(status.status == 0);
    CHECK(has(status.out, "The kubelet pins nothing") == (std::get<0>(answer) == "defaults"));
  }
  CHECK(has(berth({"check", "--from", recording("drifted")}).out, "CPUs 1,4-6, exclusive to"));
}

TEST_CASE("JSON has the public shapes, with zeros and nulls") {
  const json topology = json::parse(
      berth({"topology", "--topology", recording("busy/topology.xml"), "-o", "json"}).out);
  CHECK(topology["numa_nodes"][0]["id"] == 0);
  CHECK(topology["numa_nodes"][1]["cpus"] == "4-7");
  CHECK(topology["numa_nodes"][1]["distances"] == json{21, 10});
  CHECK(topology["devices"][0]["kind"] == "gpu");
  CHECK(topology["devices"][0]["pci_address"] == "0000:41:00.0");
  CHECK(topology["devices"][0]["numa_nodes"] == json{0});
  CHECK(topology.at("isolated_cpus").is_null());

  CHECK(json::parse(berth({"check", "--from", recording("empty"), "-o", "json"}).out)["findings"] ==
        json::array());
  const json node =
      json::parse(berth({"status", "--from", recording("defaults"), "-o", "json"}).out);
  CHECK(node["resources"][0] == json{{"numa_node", 0},
                                     {"resource", "cpu"},
                                     {"capacity", 4},
                                     {"allocatable", nullptr},
                                     {"assigned", 0}});
  CHECK(node["pods"][0]["qos_class"] == "Guaranteed");
}

TEST_CASE("status draws each core by owner") {
  const std::string text = berth({"status", "--from", recording("busy")}).out;
  CHECK(has(text, "NUMA node 0, socket 0: CPUs 0-3\n  cores  #L QQ\n"));
  CHECK(has(text, "  cores  AA A.\n"));
  CHECK(occurrences(text, "(unresolved)") == 2);
}

TEST_CASE("status fits 100 columns on a full node, and pod text stays text") {
  const TemporaryDirectory root;
  const demo::Machine machine{.nodes_per_socket = 4, .gpus_per_node = 1, .vfs_per_node = 16};
  demo::SimulatedNode node(root.path(), machine);
  for (int i = 1; i < 100; ++i)
    node.add({.namespace_name = "ns",
              .name = "pod-" + std::to_string(i),
              .cpus = machine.cores(0, i, 1),
              .node = i / 16,
              .vfs = {i}});
  node.add({.namespace_name = "ns",
            .name = std::string(253, 'n'),
            .cpus = {100},
            .gpus = {0, 1, 2, 3, 4, 5, 6, 7}});
  node.add({.namespace_name = "ns", .name = "evil\x1b[2J\n\"\\", .cpus = {101}, .node = 6});
  must(node.start());
  const Agent agent({"--host-root", root.path(), "--topology", node.topology_file()});
  agent.wait_until_ready();
  for (const char* command : {"status", "check", "topology"}) {
    const Output output = agent.ask({command});
    CHECK(output.out.size() > 500);
    CHECK(widest_line(output.out) <= 100);
    CHECK_FALSE(has(output.out, "\x1b"));
  }
  CHECK_FALSE(has(
      agent.ask({"history"}).out + agent.ask({"status", "-o", "json"}).out + agent.log(), "\x1b"));
  CHECK(has(agent.get("/metrics").body, "\\n\\\"\\\\\""));
}

TEST_CASE_FIXTURE(CopiedRecording, "three files are enough, in either spelling") {
  for (const std::string& name : list_directory(path)) {
    if (name != "topology.xml") remove_tree(path + '/' + name);
  }
  write_tree(path, {{"allocatable.json", "{}"},
                    {"list.json",
                     "\xef\xbb\xbf{\"podResources\": [{\"name\": \"a\", \"future\": "
                     "1,\r\n\"containers\": [{\"cpuIds\": [0, 1, \"4\", \"5\"]}]}]}\r\n"}});
  CHECK(findings_of(check()) == "numa_misaligned warning a");
  CHECK(has(check().out, "cpuset_drift"));
}

TEST_CASE_FIXTURE(CopiedRecording,
                  "a bad snapshot gets an error that names the file and the cause") {
  const std::vector<std::array<std::string, 3>> cases = {
      {"list.json", "{\n\"pod_resources\": [}", "line 2"},
      {"list.json", "", "line 1, column 1"},
      {"list.json", must(read_file(recording("busy/allocatable.json"))),
       "is not a ListPodResourcesResponse"},
      {"list.json", std::string(100'000, '[') + std::string(100'000, ']'), "nested"},
      {"allocatable.json", R"({"cpu_ids": ["x"]})", "cpu_ids"},
      {"topology.xml", "<html/>", "not a whole hwloc"},
      {"snapshot.json", R"({"format": 2})", "format 2"},
      {"cri.json", "{}", "ListPodSandbox"},
      {"cgroups.tsv",
       "cgroup\tcpuset.cpus.effective\tcpuset.mems.effective\n/kubepods/poda/c\t3-1\t0\n",
       "line 2"}};
  for (const auto& test : cases) {
    const CopiedRecording copy;
    write_tree(copy.path, {{test[0], test[1]}});
    const Output output = copy.check();
    INFO(output.err);
    CHECK(output.status == 2);
    CHECK(has(output.err, test[0]));
    CHECK(has(output.err, test[2]));
  }
  write_tree(path, {{"cpu_manager_state", "{"}});
  CHECK(check().status == 1);
  CHECK(has(check().err, "taken as unknown"));
  remove_tree(path + "/list.json");
  CHECK(has(check().err, "list.json: No such file"));
}

TEST_CASE_FIXTURE(WholeNode, "the agent, a one-shot read and a snapshot agree") {
  node.add(
      {.namespace_name = "ml", .name = "far", .cpus = node.machine().cores(0, 5, 1), .gpus = {3}});
  must(node.publish());
  const Agent agent(flags() + Words{"--noise-interval=1s"});
  wait_for_all_sources(agent);
  const std::string folder = root.path() + "/snapshot";
  REQUIRE(berth(Words{"snapshot", folder} + flags()).status == 0);

  const auto steady = [](const Output& output) {
    json view = json::parse(output.out);
    for (const char* key : {"revision", "sources", "noise"}) view.erase(key);
    return view;
  };
  const json live = steady(agent.ask({"status", "-o", "json"}));
  CHECK(live["findings"].size() == 1);
  CHECK(live["usage"].size() == 3);
  CHECK(steady(berth({"status", "-o", "json", "--from", folder})) == live);
  const Output alone =
      berth(Words{"status", "-o", "json", "--socket", root.path() + "/none"} + flags());
  CHECK(has(alone.err, "no agent"));
  CHECK(steady(alone) == live);

  const Output again = berth(Words{"snapshot", folder} + flags());
  CHECK(again.status == 2);
  CHECK(has(again.err, "not empty"));
}

TEST_CASE_FIXTURE(WholeNode, "a snapshot has no environment, and only the listed annotations") {
  const std::string folder = root.path() + "/snapshot/";
  REQUIRE(
      berth(Words{"snapshot", folder, "--export-annotations=.*/config.source"} + flags()).status ==
      0);
  std::string everything;
  for (const std::string& name : list_directory(folder))
    everything += must(read_file(folder + name));
  CHECK(has(everything, "config.source"));
  CHECK_FALSE(has(everything, "config.seen"));
  CHECK_FALSE(has(everything, "hunter2"));
}

TEST_CASE("what cannot be answered is exit status 2, with the cause") {
  const TemporaryDirectory empty;
  const std::string nowhere = empty.path() + "/nowhere";
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "Usage"},
      {{"stats"}, "stats"},
      {{"status", "-o", "yaml"}, "yaml"},
      {{"status", "--from", nowhere}, nowhere},
      {{"status", "--from", nowhere, "--socket", nowhere}, "excludes"},
      {{"topology", "--topology", nowhere}, nowhere},
      {{"topology", "--host-root", nowhere}, nowhere},
      {{"check", "--kubelet-socket", nowhere, "--host-root", empty.path(), "--topology",
        recording("busy/topology.xml")},
       nowhere},
      {{"run", "--config", nowhere}, nowhere},
      {{"run", "--poll-interval", "5"}, "--poll-interval: '5' is not a duration"},
      {{"run", "--listen", "9478"}, "HOST:PORT"},
      {{"watch", "--socket", nowhere}, "cannot reach the agent"},
      {{"whois", "--from", recording("busy")}, "--pid"},
      {{"whois", "--from", recording("busy"), "--pid", "1"}, "no processes"}};
  for (const auto& test : cases) {
    const Output output = berth(test.first);
    INFO(output.err);
    CHECK(output.status == 2);
    CHECK(has(output.err, test.second));
  }
}

TEST_CASE("hwloc's variables cannot swap the machine") {
  const Output own = berth({"topology", "--host-root", "/", "-o", "json"});
  CHECK(own.status == 0);
  CHECK(berth({"topology", "--host-root", "/", "-o", "json"},
              {"HWLOC_XMLFILE=" + recording("busy/topology.xml"), "HWLOC_SYNTHETIC=pu:77"})
            .out == own.out);
}

TEST_CASE("the demo shows a node, and leaves nothing behind") {
  const TemporaryDirectory folder;
  const Output once = berth({"demo", "--once"}, {"TMPDIR=" + folder.path()});
  CHECK(once.status == 0);
  CHECK(has(once.out, "2 sockets"));
  CHECK(has(once.out, "numa_misaligned: ml/finetune/main"));
  CHECK(once.err == "");

  const auto demo =
      must(Child::start({built("berth"), "demo"}, {.environment = {"TMPDIR=" + folder.path()}}));
  REQUIRE(eventually([&] {
    return !demo->read_output(Clock::now() + 10ms).ok() && has(demo->output(), "grpcurl");
  }));
  const std::string socket =
      folder.path() + '/' + list_directory(folder.path()).at(0) + "/berth.sock";
  CHECK(has(demo->output(), socket));
  CHECK(eventually([&] { return has(list_names(socket), "job-0"); }));
  demo->signal(SIGINT);
  CHECK(demo->wait(Clock::now() + 30s) == 0);
  CHECK(list_directory(folder.path()).empty());
}

}  // namespace
}  // namespace berth::test
