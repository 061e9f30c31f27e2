// A running agent on a node whose devices come through DRA.

#include <fmt/format.h>

#include "demo/simulated_node.h"
#include "providers/dra/checkpoint.h"
#include "tests/support/desk.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

struct ClaimedNode {
  ClaimedNode() {
    node.uses_dra = true;
    node.add({.namespace_name = "ml",
              .name = "far",
              .cpus = node.machine().cores(0, 1, 2),
              .gpus = {2, 3}});
    must(node.start());
    agent.emplace(flags());
    agent->wait_until_ready();
  }
  [[nodiscard]] Words flags() const {
    return {"--host-root", root.path(), "--topology", node.topology_file()};
  }

  TemporaryDirectory root;
  demo::SimulatedNode node{root.path(), {}};
  std::optional<Agent> agent;
};

TEST_CASE_FIXTURE(ClaimedNode, "a claimed device is shown like any other") {
  REQUIRE(eventually([&] { return has(agent->ask({"check"}).out, "numa_misaligned: ml/far"); }));
  CHECK(has(agent->ask({"status"}).out, "demo/gpu-2@1 (claim far-devices)"));
  CHECK(
      has(agent->ask({"explain", "ml/far", "-o", "json"}).out, "The scheduler chose its claimed"));
  CHECK(has(agent->ask({"history"}).out, "demo/gpu-2"));
  for (const std::string& name : Words{"gpu-3", "far-devices", node.machine().gpu_address(2)})
    CHECK_MESSAGE(has(agent->ask({"whois", "--device", name}).out, "ml/far"), name);
  CHECK(has(
      agent->get("/metrics").body,
      R"(dra_claim_name="far-devices",dra_claim_namespace="ml",dra_driver_name="gpu.nvidia.com",dra_pool_name="demo",dra_device_name="gpu-3")"));
  const Desk desk;
  const auto verdicts = nlohmann::json::parse(
      agent
          ->ask({"profiles", "-o", "json",
                 desk.file("p.yaml", "[{name: two, count: 2}, {name: three, count: 3}]")})
          .out)["profiles"];
  CHECK(verdicts[0]["verdict"] == "now");
  CHECK(verdicts[1]["verdict"] == "when_empty");
}

TEST_CASE_FIXTURE(ClaimedNode, "a damaged file of DRA is named, and spoils only itself") {
  must(write_file(root.path() + "/var/run/cdi/bad.json", "{\"kind\": "));
  must(write_file(root.path() + "/var/lib/kubelet/" + kDraCheckpointName, "{"));
  const std::string snapshot = root.path() + "/snapshot";
  REQUIRE(berth(Words{"snapshot", snapshot} + flags()).status == 0);
  const std::string findings = berth({"check", "--from", snapshot, "-o", "json"}).out;
  CHECK(has(findings, "The CDI spec /var/run/cdi/bad.json is damaged"));
  CHECK(has(findings, "checkpoint dra_manager_state is damaged"));
  CHECK(has(findings, "numa_misaligned"));
}

struct EnforcingBesideDra : Enforcing {
  EnforcingBesideDra() {
    for (const auto& [path, content] : demo::Machine{.cores_per_node = 8}.driver_files())
      must(write_file(node.root() + path, content));
    node.kubelet().set_allocatable({});
  }
  void register_driver(const std::string& name) const {
    must(write_file(
        fmt::format("{}/var/lib/kubelet/plugins_registry/{}-reg.sock", node.root(), name), ""));
  }
};

TEST_CASE_FIXTURE(EnforcingBesideDra, "a container starts beside its claimed GPU") {
  const std::string policy = [] {
    SUBCASE("static") { return "{policy: static, options: {memory_policy: Static}}"; }
    SUBCASE("pools") { return "{policy: pools}"; }
    SUBCASE("closest") {}
    return "{policy: closest}";
  }();
  node.set_config("{mode: enforce, policies: [" + policy + "]}");
  launch_with_nri();
  agent->wait_for_read("gpu");
  const CpuSet second_node = must(CpuSet::parse("8-15,24-31"));
  for (const char* name : {"first", "sharer"}) {
    const Pin first = node.run({.name = name, .milli = 2000, .claimed_gpus = {3}}).first;
    CHECK((first.cpus.size() == 2 && second_node.includes(first.cpus)));
    CHECK(first.mems == NodeSet{1});
  }
  CHECK_FALSE(second_node.intersects(
      node.run({.name = "other", .milli = 2000, .claimed_gpus = {0}}).first.cpus));

  // The List may not tell of it, and then the checkpoint and its device nodes do.
  const ClaimedDevice gpu{.driver = "gpu.nvidia.com", .pool = "demo", .device = "gpu-2"};
  must(write_file(
      node.root() + "/var/lib/kubelet/" + kDraCheckpointName,
      print_dra_checkpoint(
          {{.namespace_name = "ns", .name = "c", .pod_uids = {"early"}, .devices = {gpu}}})));
  CHECK(second_node.includes(node.run({.name = "early",
                                       .uid = "early",
                                       .milli = 2000,
                                       .listed = false,
                                       .claimed_gpus = {2}})
                                 .first.cpus));
}

TEST_CASE_FIXTURE(EnforcingBesideDra, "Berth sets no cpusets beside the driver dra.cpu") {
  register_driver("dra.cpu");
  launch();
  CHECK(finds("enforcement_refused error "));
  CHECK(has(agent->ask({"check", "-o", "json"}).out, "the DRA driver dra.cpu sets cpusets"));
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.size() == 32);
}

TEST_CASE_FIXTURE(EnforcingBesideDra, "Berth pins no memory beside the driver dra.memory") {
  register_driver("dra.memory");
  launch_with_nri();
  const Pin first = node.run({.name = "a", .milli = 2000}).first;
  CHECK(first.cpus.size() == 2);
  CHECK(first.mems.size() == 2);
}

TEST_CASE_FIXTURE(EnforcingBesideDra, "Berth's device plugin leaves a DRA driver's GPUs alone") {
  register_driver("gpu.nvidia.com");
  node.set_config("devices: [{name: example.com/gpu, vendor: nvidia}]");
  launch();
  CHECK(eventually([&] {
    return has(agent->ask({"check", "-o", "json"}).out,
               "already offered or held as gpu.nvidia.com");
  }));
}

}  // namespace
}  // namespace berth::test
