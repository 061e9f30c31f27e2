#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

TEST_CASE_FIXTURE(Enforcing,
                  "a GPU container starts beside its GPU, and the others leave and return") {
  SUBCASE("with the events of containerd 1.7") {}
  SUBCASE("with those of NRI 0.12, and a synchronisation in chunks") {
    node.with_nri([](ScriptedNri& nri) {
      nri.state_changes = false;
      nri.chunked = true;
    });
  }
  node.run({.name = "web", .milli = 500});
  node.run({.name = "idle"});
  launch_with_nri();
  const ScriptedNode::Container trainer = node.run({.name = "trainer", .milli = 4000, .gpus = {2}});
  CHECK(trainer.first == Pin{{8, 9, 24, 25}, {1}, kNoQuota});
  CHECK(trainer.env ==
        Labels{{"BERTH_CPUS", "8-9,24-25"},
               {"BERTH_MEMS", "1"},
               {"BERTH_DEVICE_CPUS", demo::Machine().gpu_address(2) + "=8-9,24-25"}});
  CHECK(node.get("web").cgroup.cpus.str() == "0-7,10-23,26-31");
  CHECK(node.run({.name = "late", .milli = 100}).first.cpus.str() == "0-7,10-23,26-31");

  settle();
  const auto listed = must(get_pod(agent->socket(), "ns", "trainer")).pod_resources().containers(0);
  CHECK(std::vector(listed.cpu_ids().begin(), listed.cpu_ids().end()) ==
        std::vector<std::int64_t>{8, 9, 24, 25});
  CHECK(listed.memory(0).size() == kGiB);
  CHECK(listed.memory(0).topology().nodes(0).id() == 1);
  CHECK(has(agent->ask({"status"}).out, "enforces policy closest through NRI"));
  CHECK(has(agent->ask({"explain", "ns/trainer"}).out,
            "Berth's policy closest gave it CPUs 8-9,24-25 on NUMA node 1"));
  CHECK(agent->metric(R"(berth_placement_decisions_total{outcome="placed"})") == 4);
  CHECK(agent->metric(R"(berth_placement_duration_seconds_count{stage="decision"})") == 2);
  CHECK(agent->metric(R"(berth_numa_largest_exclusive_request{numa_node="1",resource="cpu"})") ==
        12);
  CHECK(finds(""));
  REQUIRE(connect(agent->socket())
              ->stream("/berth.v1.NodeService/Watch", "",
                       [](const std::string& bytes) {
                         v1::WatchResponse first;
                         first.ParseFromString(bytes);
                         CHECK(has(first.DebugString(), R"(origin: "berth")"));
                         return false;
                       })
              .ok());

  node.remove("trainer");
  CHECK(node.comes_to("web", "0-31"));
  CHECK(node.comes_to("late", "0-31"));
}

TEST_CASE_FIXTURE(Enforcing, "without NRI, containers are pinned after they start") {
  Words flags;
  SUBCASE("when it is off") { flags = {"--nri-socket=none"}; }
  SUBCASE("when connecting could deadlock the runtime") { node.version = "v1.7.19-k3s1"; }
  launch(flags);
  node.run({.name = "web", .milli = 500});
  CHECK(node.run({.name = "trainer", .milli = 2000, .gpus = {3}}).first.cpus.size() == 32);
  CHECK(node.comes_to("trainer", "8,24"));
  CHECK(node.get("trainer").cgroup == Pin{{8, 24}, {1}, kNoQuota});
  CHECK(node.comes_to("web", "0-7,9-23,25-31"));
  node.remove("trainer");
  CHECK(node.comes_to("web", "0-31"));
  node.with_nri([](ScriptedNri& nri) { CHECK(nri.connections == 0); });
}

TEST_CASE_FIXTURE(Enforcing,
                  "NRI is connected again after a late synchronisation and after a hang-up") {
  node.with_nri([](ScriptedNri& nri) { nri.late_once = true; });
  launch_with_nri();
  node.with_nri([](ScriptedNri& nri) {
    CHECK(nri.connections == 2);
    nri.hang_up();
  });
  REQUIRE(eventually([&] { return node.nri_connected(); }));
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.size() == 2);
}

TEST_CASE_FIXTURE(Enforcing, "an update that a starting container lost is sent again") {
  launch_with_nri();
  node.admit({.name = "slow", .milli = 500});
  must(node.create("slow"));
  const CpuSet taken = node.run({.name = "fast", .milli = 2000}).first.cpus;
  node.start("slow");
  CHECK(node.get("slow").first.cpus.includes(taken));
  CHECK(node.comes_to("slow", (CpuSet::range(0, 31) - taken).str()));
}

TEST_CASE_FIXTURE(Enforcing,
                  "a restarted container keeps its place, and an init container's CPUs return") {
  launch_with_nri();
  node.run({.name = "gap", .milli = 2000});
  node.admit({.name = "app", .milli = 2000});
  must(node.create("app", "init", 28'000));
  node.start("app", "init");
  CHECK(node.get("app", "init").first.cpus.size() == 28);
  node.stop("app", "init");
  must(node.create("app"));
  node.start("app");
  const Pin before = node.get("app").first;
  CHECK(before.cpus.str() == "2,18");
  node.remove("gap");
  node.stop("app");
  settle();
  CHECK_FALSE(node.run({.name = "other", .milli = 12'000}).first.cpus.intersects(before.cpus));
  must(node.create("app"));
  CHECK(node.get("app").first == before);
  node.restart_sandbox("app");
  must(node.create("app"));
  CHECK(node.get("app").first == before);
}

TEST_CASE_FIXTURE(Enforcing, "what cannot be placed is shared or failed, as its rule says") {
  node.set_config(
      "mode: enforce\npolicies: [{policy: closest, rules: [{match: {pod: strict}, align: numa, "
      "on_failure: fail}]}]");
  launch_with_nri();
  node.run({.name = "hog", .milli = 24'000});
  CHECK(node.run({.name = "lax", .milli = 8000}).first ==
        Pin{CpuSet::range(0, 31) - node.get("hog").first.cpus, {0, 1}, 800'000});
  node.admit({.name = "strict", .milli = 8000});
  CHECK(has(message_of(node.create("strict")),
            "berth: Container main needs 8 CPUs, and the machine has 6 CPUs free"));
  CHECK(finds("placement_failed warning lax; placement_failed warning strict"));
  node.remove("hog");
  CHECK(eventually([&] { return node.get("lax").cgroup.cpus.size() == 8; }));
  CHECK(node.create("strict").ok());
  CHECK(finds(""));
}

TEST_CASE_FIXTURE(Enforcing, "memory nodes are narrowed only where there is known to be room") {
  write_tree(
      node.root() + "/sys/devices/system/node",
      {{"/node1/meminfo", "Node 1 MemFree: 1048576 kB\nNode 1 Inactive(file): 1048576 kB\n"}});
  node.set_config(
      "mode: enforce\npolicies: [{policy: closest, rules: [{class: dedicated_cores}]}]");
  launch_with_nri();
  CHECK(
      node.run({.name = "fits", .milli = 2000, .gpus = {2}, .memory = 2 * kGiB}).first.mems.str() ==
      "1");
  // The kernel has that much free, but the first may yet touch it.
  const Pin large = node.run({.name = "large", .milli = 2000, .gpus = {3}, .memory = kGiB}).first;
  CHECK(large.cpus.str() == "9,25");
  CHECK(large.mems.str() == "0-1");
  CHECK(node.run({.name = "boundless", .milli = 1500, .memory = 0}).first.mems.str() == "0-1");
  settle();
  CHECK(has(agent->ask({"explain", "-o", "json", "ns/boundless"}).out,
            "is not pinned: it has no memory limit"));
  must(write_file(node.cgroup_directory("fits") + "/memory.max", std::to_string(300 * kGiB)));
  CHECK(eventually([&] { return node.get("fits").cgroup.mems.size() == 2; }));
  must(write_file(node.root() + "/var/lib/kubelet/memory_manager_state",
                  R"({"policyName": "Static"})"));
  CHECK_FALSE(node.run({.name = "kubelets", .milli = 2000}).env.contains("BERTH_MEMS"));
}

TEST_CASE_FIXTURE(Enforcing, "pools follow their members, and groups are told their CPUs") {
  node.set_config(
      "mode: enforce\npolicies: [{policy: pools, rules: [{allow: [class, pool, groups]}]}]");
  node.run({.name = "web", .milli = 1500, .annotations = {{"berth.dev/pool", "web"}}});
  launch_with_nri();
  CHECK(node.comes_to("web", "15,31"));
  CHECK(node.run({.name = "batch",
                  .annotations = {{"katalyst.kubewharf.io/qos_level", "reclaimed_cores"}}})
            .first.cpus.str() == "1-14,17-30");
  node.run({.name = "web2", .milli = 2500, .annotations = {{"berth.dev/pool", "web"}}});
  CHECK(node.comes_to("web", "14-15,30-31"));
  CHECK(node.comes_to("batch", "1-13,17-29"));
  const Labels groups = {
      {"berth.dev/class", "dedicated_cores"},
      {"berth.dev/groups",
       R"([{"name":"rx-0","cpus":2,"nvidia.com/gpu":1},{"name":"tx","cpus":4,"nvidia.com/gpu":1}])"}};
  const Labels env =
      node.run({.name = "radio", .milli = 6000, .gpus = {0, 2}, .annotations = groups}).env;
  CHECK(env.at("BERTH_GROUP_TX_CPUS") == "1-2,17-18");
  CHECK(env.at("BERTH_GROUP_RX_0_CPUS") == "8,24");
  CHECK(env.at("BERTH_GROUP_RX_0_DEVICES") == demo::Machine().gpu_address(2));
}

TEST_CASE_FIXTURE(Enforcing,
                  "a kubelet or a plugin that hangs delays a container, and does not stop it") {
  const TemporaryDirectory plugins;
  node.set_config(
      "mode: enforce\npolicies: [{policy: closest, rules: [{match: {pod: 'x.*'}, external: "
      "cpu}]}]");
  launch_with_nri({"--plugin-dir", plugins.path()});
  const auto plugin =
      must(Child::start({built("examples/berth-example-plugin"), "register", plugins.path()}, {}));
  REQUIRE(eventually([&] { return has(agent->log(), "the external policy for cpu"); }));
  const ScriptedNode::Container external = node.run({.name = "x1", .milli = 2000});
  CHECK(external.first.cpus.str() == "30-31");
  CHECK(external.env.at("EXAMPLE_NODE") == "1");
  plugin->signal(SIGSTOP);
  CHECK(node.run({.name = "x2", .milli = 2000}).first.cpus.str() == "0-29");
  node.kubelet().stop();
  CHECK(node.run({.name = "blind", .milli = 2000, .gpus = {2}}).first.cpus.size() == 2);
  must(node.kubelet().start());
  CHECK(eventually([&] {
    return has(summary(agent->node()),
               "placement_failed warning x2; placement_incomplete warning blind");
  }));
  plugin->signal(SIGCONT);
  CHECK(eventually([&] { return node.get("x2").cgroup.cpus.size() == 2; }));
}

TEST_CASE_FIXTURE(Enforcing, "drift is repaired, and a writer that keeps at it is reported") {
  launch_with_nri();
  const CpuSet own = node.run({.name = "a", .milli = 2000}).first.cpus;
  for (int i = 0; i < 2; ++i) {
    settle();
    node.write_cpus("a", CpuSet::range(0, 31));
    CHECK(node.comes_to("a", own.str()));
  }
  settle();
  node.write_cpus("a", CpuSet::range(0, 31));
  CHECK(eventually([&] { return has(summary(agent->node()), "placement_contested warning a"); }));
}

TEST_CASE_FIXTURE(Enforcing,
                  "pods that come and go between two rounds are not taken for another writer") {
  node.run({.name = "web", .milli = 500});
  launch_with_nri();
  for (int i = 0; i < 8; ++i) {
    agent->wait_for_read("placement");
    node.run({.name = "brief", .milli = 2000});
    node.remove("brief");
    REQUIRE(node.comes_to("web", "0-31"));
  }
  settle();
  CHECK(summary(agent->node()) == "");
}

TEST_CASE_FIXTURE(Enforcing, "throttling by the pod's limit is reported") {
  launch_with_nri();
  node.run({.name = "a", .milli = 2000});
  const std::string stat = parent_of(node.cgroup_directory("a")) + "/cpu.stat";
  int periods = 0;
  CHECK(eventually([&] {
    periods += 100;
    must(write_file(stat, "nr_periods " + std::to_string(periods) + "\nnr_throttled " +
                              std::to_string(periods / 10) + '\n'));
    return summary(agent->node()) == "exclusive_throttled warning a";
  }));
}

TEST_CASE_FIXTURE(Enforcing, "a dry run decides and reports, and changes nothing") {
  node.set_config("mode: dry-run\npolicies: [{policy: closest}]");
  node.run({.name = "web", .milli = 500});
  node.run({.name = "trainer", .milli = 2000, .gpus = {2}});
  launch();
  CHECK(eventually([&] {
    return has(agent->ask({"status"}).out, "ns/trainer/main  CPUs 8,24 on NUMA node 1");
  }));
  node.run({.name = "hooked", .env = {"NVIDIA_VISIBLE_DEVICES=all"}});
  CHECK(finds("placement_blocked warning hooked"));
  CHECK(must(get_pod(agent->socket(), "ns", "trainer"))
            .pod_resources()
            .containers(0)
            .cpu_ids()
            .empty());
  CHECK(node.get("web").updates + node.get("trainer").updates == 0);
  CHECK_FALSE(exists(node.state_dir() + "/ledger"));
  node.with_nri([](ScriptedNri& nri) { CHECK(nri.connections == 0); });
  node.remove("hooked");
  settle();
  reload("mode: enforce\npolicies: [{policy: closest}]");
  CHECK(node.comes_to("trainer", "8,24"));
}

TEST_CASE("explain says why the kubelet put a container where it is") {
  const auto explain = [](const std::string& pod) {
    return berth({"explain", "--from", recording("busy"), "-o", "json", pod});
  };
  CHECK(has(explain("ml/trainer-labnode").out, "The kubelet gave it CPUs 2-3 on NUMA node 0"));
  CHECK(has(explain("web/mesh-labnode").out, "it does not request a whole number of CPUs"));
  CHECK(has(explain("ml/infer-a-labnode").out, "its pod is Burstable, not Guaranteed"));
  CHECK(explain("ml/nobody").status == 1);
  CHECK(explain("nobody").status == 2);
}

TEST_CASE_FIXTURE(Enforcing, "a quota that comes back on a calm node is lifted again") {
  launch_with_nri();
  node.run({.name = "trainer", .milli = 4000});
  settle();
  const std::string file = node.cgroup_directory("trainer") + "/cpu.max";
  must(write_file(file, "400000 100000\n"));
  CHECK(eventually([&] { return read_attribute(file) == "max 100000"; }));
}

}  // namespace
}  // namespace berth::test
