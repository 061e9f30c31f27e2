// Dry runs and `berth plan --running`: what a policy would do to the containers that are there.

#include <nlohmann/json.hpp>

#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

constexpr const char* kStrictDryRun =
    "mode: dry-run\npolicies: [{policy: closest, options: {reserved_cpus: '0-3,16-19'}, "
    "rules: [{match: {pod: batch}, class: shared_cores}]}]";

// A static kubelet has given three pods their CPUs on NUMA node 0. The policy reserves so much of
// that node that `infer` would end up far from its GPU.
struct BesideStaticKubelet : Enforcing {
  BesideStaticKubelet() {
    node.set_cpu_policy("static");
    node.set_topology_policy("single-numa-node");
    node.set_config("");
    node.run({.name = "trainer",
              .milli = 8000,
              .gpus = {0},
              .kubelet_cpus = must(CpuSet::parse("1-4,17-20"))});
    node.run({.name = "infer", .milli = 2000, .gpus = {1}, .kubelet_cpus = {5, 21}});
    node.run({.name = "batch", .milli = 2000, .kubelet_cpus = {6, 22}});
    node.run({.name = "web", .milli = 500, .kubelet_cpus = {}});
    node.write_cpus("web", must(CpuSet::parse("0,7-16,23-31")));
    must(write_file(policy, kStrictDryRun));
  }

  std::string policy = node.root() + "/policy.yaml";
};

// "pod change" for each container.
std::string changes_in(const Output& output) {
  std::string text;
  const auto plan = nlohmann::json::parse(output.out);
  for (const auto& one : plan.at("containers"))
    text += one.at("pod").get<std::string>() + ' ' + one.at("change").get<std::string>() + "; ";
  return text;
}

TEST_CASE_FIXTURE(BesideStaticKubelet, "beside a static kubelet, a dry run pages nobody") {
  node.set_config(kStrictDryRun);
  launch();
  const std::string series =
      R"(berth_preview_findings{kind="numa_misaligned",severity="warning",namespace="ns",)"
      R"(pod="infer",container="main"})";
  REQUIRE_MESSAGE(eventually([&] { return agent->metric(series) == 1; }),
                  agent->ask({"status"}).out);
  CHECK(agent->node().enforcement().shadow());
  CHECK_FALSE(has(agent->get("/metrics").body, "berth_findings{"));
  const Output checked = agent->ask({"check"});
  CHECK(checked.status == 0);
  CHECK(has(checked.out, "numa_misaligned: ns/infer/main"));
  CHECK(has(agent->ask({"status"}).out, "ns/trainer/main  CPUs 4-7,20-23 on NUMA node 0"));

  // What the Allocator itself reports is a preview too.
  node.run({.name = "huge", .milli = 18'000, .kubelet_cpus = must(CpuSet::parse("7-15,23-31"))});
  node.write_cpus("web", {0, 16});
  CHECK(eventually([&] {
    return has(agent->get("/metrics").body, R"(berth_preview_findings{kind="placement_failed")");
  }));
  CHECK_FALSE(has(summary(agent->node()), "placement_failed"));
  for (const char* pod : {"trainer", "infer", "batch", "web"}) CHECK(node.get(pod).updates == 0);
  node.with_nri([](ScriptedNri& nri) { CHECK(nri.connections == 0); });
}

TEST_CASE_FIXTURE(Enforcing, "check reports the misalignment that a dry run's own table shows") {
  node.set_config("mode: dry-run\npolicies: [{policy: closest}]");
  node.run({.name = "trainer", .milli = 14'000, .gpus = {0}});
  node.run({.name = "upf", .milli = 2000, .gpus = {1}});
  launch();
  CHECK(finds("numa_misaligned warning upf"));
  CHECK(has(agent->node().findings(0).message(), "If the dry run were enforced: It has CPUs 8,24"));
  CHECK(agent->node().preview_findings_size() == 1);
  CHECK(agent->ask({"check"}).status == 1);
}

TEST_CASE_FIXTURE(BesideStaticKubelet, "plan --running marks what gets better or worse") {
  const Words command = {"plan", "--running", "--config", policy, "-o", "json"};
  const Words sources = {"--host-root", node.root(), "--topology", node.root() + "/topology.xml"};
  Output output;
  SUBCASE("through the agent") {
    launch();
    agent->wait_for_read("runtime");
    agent->wait_for_read("kernel");
    output = agent->ask(command);
  }
  SUBCASE("without one") { output = berth(command + sources); }
  SUBCASE("with the policy on standard input, as through kubectl exec") {
    output = run(Words{"/bin/sh", "-c", R"(cat "$0" | "$@")", policy, built("berth"), "plan",
                       "--running", "--config", "-", "-o", "json"} +
                 sources);
  }
  SUBCASE("from a snapshot") {
    const std::string folder = node.root() + "/snapshot";
    REQUIRE(berth(Words{"snapshot", folder} + node.flags()).status == 0);
    output = berth(command + Words{"--from", folder});
  }
  INFO(output.out, output.err);
  CHECK(output.status == 1);
  CHECK(changes_in(output) == "batch worse; infer worse; trainer better; web same; ");
  const auto plan = nlohmann::json::parse(output.out);
  CHECK(plan.at("approximate") == false);
  CHECK(plan.at("containers").at(0).at("reasons").at(0) == "loses its own CPUs");
  CHECK(plan.at("containers").at(1).at("now").at("cpus") == "5,21");
  CHECK(plan.at("containers").at(1).at("would_be").at("cpus") == "8,24");
  CHECK(plan.at("findings").at(0).at("kind") == "numa_misaligned");
}

TEST_CASE_FIXTURE(Enforcing, "plan --running shows a shared pool that shrinks") {
  node.set_config("policies: [{policy: pools, rules: [{allow: [class]}]}]");
  node.run({.name = "web", .milli = 500});
  node.run(
      {.name = "radio", .milli = 4000, .annotations = {{"berth.dev/class", "dedicated_cores"}}});
  node.run({.name = "kata", .milli = 8000, .handler = "kata"});
  const Output output =
      berth(Words{"plan", "--running"} + node.flags() + Words{"--socket", node.root() + "/none"});
  INFO(output.out, output.err);
  CHECK(output.status == 0);
  CHECK(has(output.out, "better: gets CPUs of its own"));
  CHECK(has(output.out, "leave sandboxed pods alone"));
  CHECK(has(output.out, "0-31 (32)  3-15,19-31 (26)  SHRINKS"));
}

TEST_CASE("plan --running on a snapshot without requests says what it had to guess") {
  const Output output =
      berth({"plan", "--running", "--policy=closest", "--from", recording("busy"), "-o", "json"});
  const auto plan = nlohmann::json::parse(output.out);
  CHECK(plan.at("approximate") == true);
  CHECK(has(plan.at("notes").at(0).get<std::string>(), "The runtime has not described"));
  CHECK(has(changes_in(output), "trainer-labnode same"));
  CHECK(has(berth({"plan", "--running", "--from", recording("busy")}).err, "no policy to run"));
  CHECK(berth({"plan", "--running", "pods.yaml"}).status == 2);
  CHECK(berth({"plan"}).status == 2);
}

}  // namespace
}  // namespace berth::test
