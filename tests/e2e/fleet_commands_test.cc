// `berth fleet` on saved nodes, and the snapshots that it reads. tests/fleet/cluster_test.sh has
// the way through a cluster.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "base/archive/archive.h"
#include "tests/support/desk.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

using nlohmann::json;

struct SavedFleet {
  // Adds a copy of a recording. `node` has members of its Node, beside the name.
  void add(const std::string& name, const std::string& recorded,
           const std::string& node = "") const {
    must(make_directories(nodes));
    std::filesystem::copy(recording(recorded), path(name));
    if (node.empty()) return;
    json object = json::parse('{' + node + '}');
    object["metadata"]["name"] = name;
    must(write_file(path(name) + "/kubernetes-node.json", object.dump()));
  }
  [[nodiscard]] std::string path(const std::string& name) const { return nodes + '/' + name; }
  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = must(read_file(path(file)));
    must(write_file(path(file), text.replace(text.find(from), from.size(), to)));
  }
  [[nodiscard]] Output ask(const Words& arguments) const {
    return berth(Words{"fleet"} + arguments + Words{"--from", nodes});
  }
  [[nodiscard]] Output plan(const std::string& manifest, const Words& more = {}) const {
    must(write_file(pods, manifest));
    Output output = ask(Words{"plan", pods} + more);
    // Lines wrap at the terminal's width.
    output.out = fmt::to_string(fmt::join(words(output.out), " "));
    return output;
  }

  TemporaryDirectory folder;
  std::string nodes = folder.path() + "/nodes";
  std::string pods = folder.path() + "/pods.yaml";
};

std::string replicas_of(int count, const std::string& limits, const std::string& more = "") {
  return fmt::format(
      "{{kind: Deployment, metadata: {{name: d}}, spec: {{replicas: {}, template: {{spec: "
      "{{containers: [{{name: a, resources: {{limits: {{{}}}}}}}], {}}}}}}}}}\n---\n",
      count, limits, more);
}

constexpr const char* kGpuNode = R"("metadata": {"labels": {"pool": "gpu", "rack": "7"}})";

TEST_CASE_FIXTURE(SavedFleet, "a node that lacks a resource says so, whatever is refused first") {
  add("a", "empty", kGpuNode);
  CHECK(has(plan(replicas_of(1, "cpu: 64, memory: 64Mi, nvidia.com/gpu: 1")).out,
            "1 has no nvidia.com/gpu: a"));
}

TEST_CASE_FIXTURE(SavedFleet, "a fleet's plan groups the nodes by cause") {
  for (const char* name : {"fit-1", "fit-2"}) add(name, "empty", kGpuNode);
  add("cordoned", "empty", std::string(kGpuNode) + R"(, "spec": {"unschedulable": true})");
  add("tainted", "empty",
      std::string(kGpuNode) +
          R"(, "spec": {"taints": [{"key": "team", "value": "a", "effect": "NoSchedule"}]})");
  add("other-pool", "empty", R"("metadata": {})");
  add("unlabelled", "empty");
  add("broken", "empty", kGpuNode);
  must(write_file(path("broken/list.json"), "{"));
  const std::string pod = "cpu: 2, memory: 64Mi, example.com/gpu: 1";
  const Output output = plan(replicas_of(1, pod, "nodeSelector: {pool: gpu}"));
  CHECK(output.status == 0);
  for (const char* line :
       {"2 of 7 fit: fit-1, fit-2", "1 is cordoned: cordoned",
        "1 has the taint team=a:NoSchedule: tainted",
        "1 does not match its node selector or affinity: other-pool",
        "1 would take it (not judged: its node selector for pool", "1 did not answer: broken: "})
    CHECK_MESSAGE(has(output.out, line), output.out);

  const Output many = plan(replicas_of(50, pod, "nodeSelector: {pool: gpu}"));
  CHECK_MESSAGE(
      has(many.out, "could take 4 of the 50 replicas, and 2 more on nodes that are not judged"),
      many.out);
  CHECK(many.status == 2);
  remove_tree(path("broken"));
  CHECK(plan(replicas_of(50, pod)).status == 1);
  CHECK(has(plan(replicas_of(1, "nvidia.com/gpu: 1")).out, "4 have no nvidia.com/gpu"));
  CHECK(has(plan(replicas_of(1, "example.com/gpu: 3")).out, "4 have fewer than 3 free GPUs"));
}

TEST_CASE_FIXTURE(SavedFleet, "a fleet's plan tells how many CPUs are beside a free GPU") {
  add("a", "empty");
  edit("a/kubelet-config.yaml", "best-effort", "single-numa-node");
  const Output output = plan(replicas_of(1, "cpu: 6, memory: 64Mi, example.com/gpu: 1"));
  CHECK_MESSAGE(has(output.out, "0 of 1 fit. 1 has a free GPU but at most 4 CPUs beside it: a"),
                output.out);
  CHECK(output.status == 1);
}

TEST_CASE_FIXTURE(SavedFleet, "a fleet's JSON has what each node would answer alone") {
  for (const char* name : {"busy", "defaults", "drifted", "empty", "unaligned"}) add(name, name);
  const json planned =
      json::parse(plan(replicas_of(2, "cpu: 2, memory: 64Mi") + pod_yaml("p", "example.com/gpu: 1"),
                       {"-o", "json"})
                      .out);
  const Output checked = ask({"check", "-o", "json"});
  REQUIRE(planned["nodes"].size() == 5);
  CHECK(planned["workloads"].size() == 2);
  CHECK(planned["unreachable"] == json::array());
  for (const json& node : planned["nodes"]) {
    const std::string own = path(node["node"]);
    CHECK(node["pods"] ==
          json::parse(berth({"plan", pods, "--from", own, "-o", "json"}).out)["pods"]);
    json findings = json::array();
    const json all = json::parse(checked.out)["findings"];
    for (json finding : all) {
      if (finding["node"] != node["node"]) continue;
      for (const char* key : {"node", "since", "age_seconds"}) finding.erase(key);
      findings.push_back(finding);
    }
    CHECK(findings == json::parse(berth({"check", "--from", own, "-o", "json"}).out)["findings"]);
  }
  CHECK(checked.status == 1);
  CHECK(ask({"check", "--fail-on", "never"}).status == 0);
  CHECK(has(ask({"check"}).out, "cpuset_drift: ml/trainer-labnode/main on drifted"));
}

TEST_CASE_FIXTURE(SavedFleet, "a node that did not answer is never counted as fine") {
  add("good", "empty");
  CHECK(ask({"check"}).status == 0);
  std::string cause;
  SUBCASE("it was down when the fleet was saved") {
    must(write_file(path("bad/unreachable.txt"), cause = "no answer within 10s"));
  }
  SUBCASE("its archive is cut short") {
    must(
        write_file(path("bad.tar.gz"),
                   must(pack_archive({{"list.json", must(read_file(recording("busy/list.json")))}}))
                       .substr(0, 200)));
    cause = "is not a whole tar";
  }
  SUBCASE("it is of a later format") {
    add("bad", "empty");
    must(write_file(path("bad/snapshot.json"), R"({"format": 2})"));
    cause = "upgrade it";
  }
  for (const char* command : {"check", "status"}) {
    const Output output = ask({command, "-o", "json"});
    CHECK(output.status == 2);
    const json unreachable = json::parse(output.out)["unreachable"];
    REQUIRE(unreachable.size() == 1);
    CHECK(unreachable[0]["node"] == "bad");
    CHECK(has(unreachable[0]["error"].get<std::string>(), cause));
  }
  CHECK(ask({"explain", "ml/absent"}).status == 2);
}

TEST_CASE_FIXTURE(SavedFleet, "a fleet's status marks the node that differs from its kind") {
  for (const char* name : {"a", "b", "odd"}) add(name, "empty");
  add("c", "busy");
  edit("odd/kubelet-config.yaml", "best-effort", "none");
  for (const std::string name : {"a", "b", "odd"})
    must(write_file(path(name + "/pci.json"),
                    fmt::format(R"({{"links": {{"0000:41:00.0": {{"width": {}}}}}}})",
                                name == "odd" ? 8 : 16)));
  const json rows = json::parse(ask({"status", "-o", "json"}).out)["nodes"];
  CHECK(rows[0]["free_cpus"] == 7);
  CHECK(rows[0]["largest_aligned_request"]["cpu"] == 4);
  CHECK(rows[0]["differences"].empty());
  CHECK(rows[2]["free_gpus"] < rows[0]["free_gpus"]);
  REQUIRE(rows[3]["differences"].size() == 2);
  CHECK(rows[3]["differences"][0]["value"] == "x8");
  CHECK(rows[3]["differences"][1] ==
        json{{"trait", "topology policy"}, {"value", "none"}, {"usual", "best-effort"}});
}

TEST_CASE_FIXTURE(SavedFleet, "nodes are selected as kubectl does, and a pod is found among them") {
  add("a", "busy", kGpuNode);
  add("b", "empty", R"("metadata": {"labels": {"pool": "web"}})");
  must(write_file(path("README.md"), "not a node"));
  const auto selected = [&](const std::string& selector) {
    std::string names;
    const Output output = ask({"status", "-o", "json", "-l", selector});
    const json rows = output.out.empty() ? json() : json::parse(output.out)["nodes"];
    for (const json& row : rows) names += row["node"];
    return names + output.err;
  };
  for (const char* selector : {"pool=gpu", "pool == gpu", "pool!=web", "rack",
                               "pool in (gpu, x),rack>6", "pool notin (web)"})
    CHECK_MESSAGE(selected(selector) == "a", selector);
  CHECK(selected("!rack") == "b");
  CHECK(has(selected("pool=x"), "no node matches"));
  for (const char* selector : {"pool in gpu", "a=b,", "!a=b"})
    CHECK_MESSAGE(has(selected(selector), "is not a label selector"), selector);

  CHECK(has(ask({"explain", "ml/trainer-labnode"}).out, "On the node a:"));
  CHECK(json::parse(ask({"explain", "-n", "ml", "trainer-labnode", "-o", "json"}).out)["node"] ==
        "a");
  CHECK(ask({"explain", "ml/absent"}).status == 1);
  CHECK(has(berth({"fleet", "check", "--from", path("a")}).err, "is one node's snapshot"));
  std::filesystem::create_symlink(std::filesystem::absolute(built("berth")),
                                  folder.path() + "/kubectl-berth");
  CHECK(run({folder.path() + "/kubectl-berth", "status", "--from", nodes}).out ==
        ask({"status"}).out);
}

TEST_CASE_FIXTURE(WholeNode, "a snapshot goes through a pipe as an archive") {
  const std::string archive = root.path() + "/node.tar.gz";
  const Output written = berth(Words{"snapshot", "-"} + flags());
  CHECK_FALSE(exists("-"));
  must(write_file(archive, written.out));
  const std::string expected = berth(Words{"explain", "ml/trainer"} + flags()).out;
  REQUIRE(has(expected, "main"));
  CHECK(berth({"explain", "ml/trainer", "--from", archive}).out == expected);
  // Also as tar makes it of a folder.
  CHECK(
      run({"/bin/sh", "-c",
           R"(cd "$1" && mkdir n && tar -xzf node.tar.gz -C n && tar -c n | "$2" explain ml/trainer --from -)",
           "sh", root.path(), std::filesystem::absolute(built("berth"))})
          .out == expected);
  CHECK(has(berth({"check", "--from", "README.md"}).err,
            "README.md: is not a whole tar or tar.gz archive"));
}

TEST_CASE_FIXTURE(Enforcing,
                  "the served snapshot plans as the agent does, and has nothing private") {
  std::string xml = must(read_file(node.root() + "/topology.xml"));
  must(write_file(node.root() + "/topology.xml",
                  xml.insert(xml.find("<object", xml.find("<object") + 1),
                             R"(<info name="DMIBoardSerial" value="SN-4711"/>)")));
  const std::string uuid = "GPU-de300000-0000-4000-8000-000000000003";
  node.set_config(
      "mode: enforce\npolicies: [{policy: closest, rules: [{align: numa}]}]\nexport_annotations: "
      "[team]\n");
  launch_with_nri();
  node.run({.name = "a",
            .milli = 4000,
            .annotations = {{"team", "ml"},
                            {"token", "hunter2"},
                            {"cpu-shared.crio.io/main", "enable"},
                            {std::string(kHamiDevicesAnnotation), uuid + ",NVIDIA,6000,40:;"}}});
  agent->wait_for_read("runtime");
  agent->wait_for_read();
  const Page page = agent->get("/snapshot.tar.gz");
  std::string everything;
  for (const auto& [name, content] : must(unpack_archive(page.body))) everything += content;
  for (const char* secret : {"SN-4711", "hunter2", "hami.io", "crio.io", "6000,40"})
    CHECK_MESSAGE(!has(everything, secret), secret);
  for (const std::string& fact :
       {uuid, std::string(R"("team": "ml")"), std::string("containers_with_shared_cpus")})
    CHECK_MESSAGE(has(everything, fact), fact);

  const TemporaryDirectory desk;
  write_tree(desk.path(), {{"fleet/a.tar.gz", page.body},
                           {"pods.yaml", pod_yaml("p", "cpu: 12, memory: 1Gi") +
                                             pod_yaml("q", "cpu: 20, memory: 1Gi")}});
  const Words plan = {"plan", desk.path() + "/pods.yaml", "-o", "json"};
  const json remote = json::parse(
      berth(Words{"fleet"} + plan + Words{"--from", desk.path() + "/fleet"}).out)["nodes"][0];
  const json local = json::parse(agent->ask(plan).out);
  CHECK(remote["approximate"] == local["approximate"]);
  for (const int pod : {0, 1}) {
    for (const char* key : {"admitted", "containers"})
      CHECK(remote["pods"][pod].value(key, json()) == local["pods"][pod].value(key, json()));
  }
}

TEST_CASE_FIXTURE(WholeNode, "a setting leaves only the metrics and the probes") {
  const Agent agent(flags() + Words{"--serve-pages=false"});
  agent.wait_until_ready();
  for (const char* path : {"/metrics", "/healthz", "/readyz"}) CHECK(agent.get(path).status == 200);
  for (const char* path : {"/", "/node.json", "/version", "/snapshot.tar.gz"})
    CHECK(agent.get(path).status == 403);
}

}  // namespace
}  // namespace berth::test
