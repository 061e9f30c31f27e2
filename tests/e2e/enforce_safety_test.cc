#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "providers/ledger/ledger.h"
#include "tests/support/enforcing.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

TEST_CASE_FIXTURE(Enforcing, "beside a kubelet that pins, or may, nothing is touched") {
  launch_with_nri();
  SUBCASE("static") { node.set_cpu_policy("static"); }
  SUBCASE("unknown") {
    std::filesystem::remove(node.root() + "/var/lib/kubelet/cpu_manager_state");
  }
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.size() == 32);
  CHECK(finds("enforcement_refused error "));
  settle();
  CHECK(node.get("a").updates == 0);
  node.set_cpu_policy("none");
  CHECK(node.comes_to("a", "1,17"));
}

TEST_CASE_FIXTURE(Enforcing,
                  "repair restores the kubelet's own assignment, but not while it settles") {
  node.set_cpu_policy("static");
  node.set_config("repair: true\nkubelet_settle_time: 2h");
  node.run({.name = "a", .milli = 2000, .kubelet_cpus = {1, 17}});
  node.run(
      {.name = "gpu", .milli = 2000, .gpus = {0}, .gpu_nodes = false, .kubelet_cpus = {2, 18}});
  must(node.kubelet().start(3h));
  launch();
  must(node.kubelet().start(1h));
  REQUIRE(eventually([&] { return agent->node().kubelet().settling(); }));
  for (const char* pod : {"a", "gpu"}) node.write_cpus(pod, {5});
  REQUIRE(finds("cpuset_drift error a; cpuset_drift error gpu"));
  settle();
  CHECK(node.get("a").updates == 0);
  must(node.kubelet().start(3h));
  CHECK(node.comes_to("a", "1,17"));
  CHECK(finds("cpuset_drift error gpu; placement_blocked warning gpu"));
  CHECK(node.get("gpu").updates == 0);
}

TEST_CASE_FIXTURE(
    Enforcing,
    "a container whose GPU a hook injected is never updated, and keeps its CPUs shared") {
  launch_with_nri();
  const CpuSet fixed =
      node.run({.name = "infer", .milli = 500, .gpus = {2}, .gpu_nodes = false}).first.cpus;
  CHECK(fixed.str() == "12-15,28-31");
  CHECK(node.run({.name = "exporter", .env = {"NVIDIA_VISIBLE_DEVICES=all"}}).first.cpus.str() ==
        "15,31");
  const CpuSet own =
      node.run({.name = "trainer", .milli = 22'000, .gpus = {0}, .gpu_nodes = false}).first.cpus;
  CHECK(own.size() == 22);
  CHECK_FALSE(own.intersects(fixed));
  settle();
  node.write_cpus("trainer", own | CpuSet{0});
  node.remove("exporter");
  launch_with_nri();
  settle();
  CHECK(agent->node().enforcement().withheld_cpus() == "0,12-15,28-31");
  node.remove("infer");
  settle();
  CHECK(node.get("trainer").updates == 0);
}

TEST_CASE_FIXTURE(
    Enforcing,
    "one that started unpinned blocks all, until it is restarted or updates are allowed") {
  node.run({.name = "old", .milli = 500, .env = {"NVIDIA_VISIBLE_DEVICES=GPU-1"}});
  node.run({.name = "plain", .milli = 500, .env = {"NVIDIA_VISIBLE_DEVICES=void"}});
  launch_with_nri();
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.size() == 32);
  CHECK(finds("placement_blocked warning old; placement_failed warning a"));
  CHECK(has(agent->ask({"check", "-o", "json"}).out,
            "cannot be given out while ns/old/main may use them"));
  CHECK(node.get("old").updates == 0);
  SUBCASE("restarted") {
    node.stop("old");
    must(node.create("old"));
    node.start("old");
  }
  SUBCASE("allowed") {
    reload("mode: enforce\nupdate_gpu_containers: true\npolicies: [{policy: closest}]");
  }
  CHECK(node.comes_to("a", "1,17"));
  CHECK(eventually([&] { return !node.get("old").cgroup.cpus.contains(1); }));
  CHECK(finds(""));
}

TEST_CASE_FIXTURE(Enforcing, "a restart moves nothing, whatever has become of the ledger") {
  launch_with_nri();
  node.run({.name = "gap", .milli = 4000});
  const Pin pin = node.run({.name = "a", .milli = 3000}).first;
  node.run({.name = "web", .milli = 500});
  node.remove("gap");
  REQUIRE(node.comes_to("web", "0-2,5-18,21-31"));
  kill();
  const std::string ledger = ledger_path(node.state_dir());
  std::string bytes = must(read_file(ledger));
  SUBCASE("whole") {}
  SUBCASE("missing") { std::filesystem::remove(ledger); }
  SUBCASE("damaged") {
    bytes.back() ^= 1;
    must(write_file(ledger, bytes));
  }
  SUBCASE("from a later Berth") { must(write_file(ledger, bytes = "berth-ledger 2 0\n")); }
  const bool readable = read_ledger(ledger).ok() || !exists(ledger);
  node.run({.name = "meanwhile", .milli = 6000});
  launch_with_nri();
  CHECK(node.comes_to("meanwhile", "1-2,5,17-18,21"));
  settle();
  CHECK(node.get("a").cgroup == pin);
  CHECK(node.get("a").updates == 0);
  CHECK(node.comes_to("web", "0,6-16,22-31"));
  CHECK(read_file(ledger + ".damaged").value_or("") == (readable ? "" : bytes));
  CHECK(must(read_ledger(ledger)).placements.size() == 3);
}

TEST_CASE_FIXTURE(Enforcing,
                  "a disk that fails or hangs stops no container, and is written to later") {
  launch_with_nri();
  settle();
  const std::string in_the_way = node.state_dir() + "/.ledger.new";
  bool hangs = false;
  SUBCASE("fails") { must(make_directories(in_the_way + "/x")); }
  SUBCASE("hangs") { REQUIRE((hangs = ::mkfifo(in_the_way.c_str(), 0600) == 0)); }
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.size() == 2);
  CHECK(finds("ledger_unsaved warning "));
  if (hangs)
    run({"/bin/cat", in_the_way});
  else
    remove_tree(in_the_way);
  CHECK(finds(""));
  CHECK(must(read_ledger(ledger_path(node.state_dir()))).placements.at(0).allocation.cpus.size() ==
        2);
}

TEST_CASE_FIXTURE(
    Enforcing,
    "a reloaded policy is for new containers, and changed hardware books nothing twice") {
  launch_with_nri();
  const Pin old = node.run({.name = "old", .milli = 2000}).first;
  node.run({.name = "far", .milli = 2000, .gpus = {3}});
  reload(
      "mode: enforce\npolicies: [{policy: closest, rules: [{match: {pod: 'old|new'}, class: "
      "shared_cores}]}]");
  CHECK(node.run({.name = "new", .milli = 2000}).first.cpus.size() == 28);
  CHECK(finds("placement_outdated warning old"));
  CHECK(node.get("old").cgroup == old);

  kill();
  must(write_file(node.root() + "/topology.xml",
                  demo::Machine{.sockets = 1, .cores_per_node = 4}.hwloc_xml()));
  launch_with_nri();
  CHECK(eventually([&] { return node.get("far").cgroup.cpus.str() == "2,6"; }));
  CHECK(node.comes_to("old", "1"));
  CHECK(node.comes_to("new", "0,3-5,7"));
}

TEST_CASE_FIXTURE(
    Enforcing,
    "neither a policy that does not fit nor a container that cannot be read stops the rest") {
  node.run({.name = "odd", .milli = 500, .inscrutable = true});
  launch({"--nri-socket=none"});
  CHECK(finds("placement_incomplete warning odd"));
  launch_with_nri();
  reload("mode: enforce\npolicies: [{policy: closest, nodes: {name: another}}]");
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.size() == 2);
  CHECK(eventually([&] { return has(summary(agent->node()), "enforcement_refused error"); }));
}

TEST_CASE_FIXTURE(
    Enforcing,
    "what ended or was demoted while Berth was down gives back its CPUs and gets back its quota") {
  launch_with_nri();
  node.run({.name = "web", .milli = 500});
  node.run({.name = "a", .milli = 2000});
  node.admit({.name = "b", .milli = 2000});
  for (int attempt = 0; attempt < 2; ++attempt) {
    must(node.create("b", "init"));
    node.start("b", "init");
    kill();
    node.stop("b", "init");
  }
  launch_with_nri();
  CHECK(node.comes_to("web", "0,2-16,18-31"));
  kill();
  std::filesystem::remove(ledger_path(node.state_dir()));
  node.set_config("mode: enforce\npolicies: [{policy: pools}]");
  launch_with_nri();
  CHECK(eventually([&] { return node.get("a").cgroup.quota == 200'000; }));
}

TEST_CASE_FIXTURE(Enforcing, "nothing is released on the word of a list that may be incomplete") {
  launch({"--nri-socket=none"});
  node.run({.name = "a", .milli = 2000});
  node.run({.name = "web", .milli = 500});
  REQUIRE(node.comes_to("web", "0,2-16,18-31"));
  const std::string cgroup = node.cgroup_directory("a");

  node.forget("a");
  settle();
  CHECK(node.get("web").cgroup.cpus.size() == 30);
  remove_tree(cgroup);
  CHECK(node.comes_to("web", "0-31"));
}

TEST_CASE_FIXTURE(Enforcing, "stopping leaves the pins, and release undoes them for good") {
  launch_with_nri();
  node.run({.name = "web", .milli = 500});
  const Pin pin = node.run({.name = "a", .milli = 2000}).first;
  node.run({.name = "gpu", .milli = 2000, .gpus = {0}, .gpu_nodes = false});
  settle();
  Output output;
  SUBCASE("through the agent") { output = agent->ask({"release", "--all"}); }
  SUBCASE("without one") {
    agent->process().signal(SIGTERM);
    CHECK(agent->process().wait(Clock::now() + 30s) == 0);
    CHECK(node.get("a").cgroup == pin);
    const TemporaryDirectory snapshot;
    CHECK(berth(Words{"snapshot", snapshot.path()} + node.flags()).status == 0);
    CHECK(has(berth({"explain", "ns/a", "--from", snapshot.path()}).out, "gave it CPUs 1,17"));
    output = berth(Words{"release", "--all"} + node.flags());
    launch();
  }
  CHECK(output.status == 1);
  CHECK_MESSAGE(has(output.out, "Released 2 containers"), output.err);
  CHECK(has(output.out, "ns/gpu/main keeps its CPUs until it restarts"));
  CHECK(node.get("a").cgroup == Pin{CpuSet::range(0, 31), {0, 1}, 200'000});
  CHECK(node.get("gpu").updates == 0);
  CHECK(node.run({.name = "later", .milli = 2000}).first.cpus.size() == 32);
  CHECK(finds("enforcement_refused error "));
  settle();
  CHECK(node.get("web").cgroup.cpus.size() == 32);
  CHECK_FALSE(exists(ledger_path(node.state_dir())));
  std::filesystem::remove(node.state_dir() + "/released");
  CHECK(eventually([&] { return node.get("later").cgroup.cpus.size() == 2; }));
}

// Checks every state that the cgroups pass through.
struct Witness {
  void operator()(const std::map<std::string, const ScriptedNode::Container*>& running) {
    CpuSet held;
    for (const auto& [pod, container] : running) {
      const CpuSet& cpus = container->cgroup.cpus;
      // Every pool has the reserved CPU.
      if (!places.contains(pod) && cpus.contains(0)) continue;
      if (places.emplace(pod, cpus).first->second != cpus) faults += pod + " moved. ";
      if (held.intersects(cpus)) faults += pod + " shares its CPUs. ";
      held |= cpus;
    }
  }

  std::map<std::string, CpuSet> places;
  std::string faults;
};

TEST_CASE_FIXTURE(Enforcing,
                  "kills under churn leave no exclusive CPU held twice, leaked or moved") {
  constexpr int kKills = kSanitized ? 40 : 200;
  Witness witness;
  node.on_change = std::ref(witness);
  node.run({.name = "web", .milli = 500});
  Dice dice(1);
  Words pods;
  int serial = 0;
  int pinned_at_once = 0;
  const auto churn = [&] {
    if (pods.size() == 7 || (!pods.empty() && dice.chance(40))) {
      const auto victim = pods.begin() + dice.roll(0, static_cast<int>(pods.size()) - 1);
      node.remove(*victim);
      pods.erase(victim);
    } else {
      pinned_at_once += node.run({.name = pods.emplace_back("p" + std::to_string(serial++)),
                                  .milli = 2000 * dice.roll(1, 2)})
                                    .first.cpus.size() < 32
                            ? 1
                            : 0;
    }
  };
  for (int round = 0; round < kKills; ++round) {
    if (dice.chance(10)) std::filesystem::remove(ledger_path(node.state_dir()));
    // Without the kubelet's word it still has the checkpoint's, as on a real node.
    must(write_file(node.root() + "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint",
                    R"({"Data": {}})"));
    agent = std::make_unique<Agent>(node.flags());
    if (dice.chance(70)) {
      REQUIRE(eventually([&] { return node.nri_connected(); }));
      churn();  // On a slow machine, the kill comes before any later answer.
    }
    const auto killer = std::async(std::launch::async, [&, delay = dice.roll(0, 30'000) * 1us] {
      std::this_thread::sleep_for(delay);
      agent->process().signal(SIGKILL);
    });
    for (int i = dice.roll(1, 5); i > 0; --i) churn();
    killer.wait();
    kill();
  }
  launch_with_nri();
  CHECK(eventually([&] {
    CpuSet shared = CpuSet::range(0, 31);
    for (const std::string& pod : pods) shared -= node.get(pod).cgroup.cpus;
    return !shared.empty() && node.get("web").cgroup.cpus == shared;
  }));
  for (const std::string& pod : pods) node.remove(pod);
  CHECK(node.comes_to("web", "0-31"));
  kill();
  node.with_nri([&](ScriptedNri&) {
    node.on_change = nullptr;
    CHECK(witness.faults == "");
    CHECK(std::ssize(witness.places) > kKills / 2);
  });
  CHECK(pinned_at_once > kKills / 4);
}

}  // namespace
}  // namespace berth::test
