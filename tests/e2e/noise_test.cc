// `berth noise` and the agent, on a node whose kernel counts what a test has scripted.

#include "demo/simulated_node.h"
#include "tests/support/desk.h"
#include "tests/support/scripted_kernel.h"

namespace berth::test {
namespace {

// lab/dpdk has CPUs 1 and 33, and lab/calm has 2 and 34.
struct NoisyNode {
  NoisyNode() {
    node.add({.namespace_name = "lab", .name = "dpdk", .cpus = {1, 33}, .vfs = {0}});
    node.add({.namespace_name = "lab", .name = "calm", .cpus = {2, 34}});
    node.add({.namespace_name = "lab", .name = "web"});
    must(node.start());
    kernel.add(
        {.cgroup = node.cgroup_of("calm"), .cpu = 2, .run_share = 1, .arrivals_per_second = 3});
  }
  void add_victim(double wait_share = 0.4) {
    kernel.add({.cgroup = node.cgroup_of("dpdk"),
                .cpu = 1,
                .run_share = 0.6,
                .wait_share = wait_share,
                .arrivals_per_second = 100});
  }
  int add_intruder(const std::string& cgroup, const std::string& command) {
    return kernel.add({.cgroup = cgroup,
                       .command = command,
                       .cpu = 1,
                       .run_share = 0.4,
                       .arrivals_per_second = 100});
  }
  [[nodiscard]] Words flags() const {
    return {"--host-root", root.path(), "--topology", node.topology_file()};
  }
  [[nodiscard]] Output noise(const Words& arguments) const {
    return berth(Words{"noise", "--for", "1s"} + arguments + flags());
  }
  // A writer that a busy host holds up can spoil one measurement, so it takes a few.
  [[nodiscard]] nlohmann::json measured_with_cause(const std::string& cause) const {
    nlohmann::json found;
    REQUIRE_MESSAGE(eventually([&] {
                      found = nlohmann::json::parse(noise({"-o", "json"}).out);
                      return found["containers"][0]["cause"] == cause;
                    }),
                    found.dump());
    return found;
  }

  TemporaryDirectory root;
  demo::SimulatedNode node{root.path(), {}};
  ScriptedKernel kernel{root.path(), node.machine().all_cpus()};
};

TEST_CASE_FIXTURE(NoisyNode, "noise: whoever takes an exclusive CPU is named, with no agent") {
  add_victim();
  std::string cgroup;
  std::string command = "sh) R (\x1b";
  std::string name;
  std::string kind;
  SUBCASE("a unit") {
    cgroup = "/system.slice/backup.service";
    name = "backup.service";
    kind = "host";
  }
  SUBCASE("a container") {
    cgroup = node.cgroup_of("web");
    must(write_file(node.cgroup_directory("web") + "/cpuset.cpus.effective", "0-63"));
    name = "lab/web/main";
    kind = "container";
  }
  SUBCASE("a kernel thread") {
    name = command = "kworker/1:2";
    kind = "kernel";
  }
  const int pid = add_intruder(cgroup, command);
  kernel.add({.cgroup = "/system.slice/elsewhere.service",
              .cpu = 5,
              .run_share = 1,
              .arrivals_per_second = 900});
  kernel.run();
  const nlohmann::json containers = measured_with_cause("other_tasks")["containers"];
  REQUIRE(containers.size() == 2);
  CHECK(containers[0]["pod"] == "dpdk");
  REQUIRE(containers[0]["tasks"].size() == 1);
  const nlohmann::json& task = containers[0]["tasks"][0];
  CHECK(task["name"] == name);
  CHECK(task["kind"] == kind);
  CHECK(task["pid"] == pid);
  CHECK(task["cpu"] == 1);
  CHECK(containers[1]["cause"] == "none");
  const std::string text = noise({"lab/dpdk"}).out;
  CHECK(text.starts_with("lab/dpdk/main, CPUs 1,33: waited "));
  CHECK(has(text, "nohz_full lacks 1,33"));
  CHECK_FALSE(has(text, "calm"));
  CHECK_FALSE(has(text, "\x1b"));
}

TEST_CASE_FIXTURE(NoisyNode, "noise: an intruder on one CPU of many is not averaged away") {
  kernel.pressure_dilution = 32;
  add_victim();
  add_intruder("/system.slice/backup.service", "sh");
  kernel.run();
  const nlohmann::json worst = measured_with_cause("other_tasks")["containers"][0];
  CHECK(worst["waited_seconds"] > 0.1);
}

TEST_CASE_FIXTURE(NoisyNode, "noise: a loss without an intruder has its own cause") {
  std::string cause;
  SUBCASE("its own threads") {
    add_victim();
    add_victim();
    cause = "own_threads";
  }
  SUBCASE("tasks that leave no name") {
    add_victim();
    kernel.nameless_arrivals_per_second[1] = 200;
    cause = "unattributed";
  }
  SUBCASE("the hypervisor") {
    add_victim(0);
    kernel.steal_share = 0.3;
    cause = "steal";
  }
  kernel.run();
  CHECK(measured_with_cause(cause)["containers"][0]["tasks"].empty());
}

TEST_CASE_FIXTURE(NoisyNode, "noise: without the host's PIDs, the answer says what it lacks") {
  add_victim();
  kernel.run();
  must(write_file(node.cgroup_directory("dpdk") + "/cgroup.threads", "0\n"));
  const nlohmann::json found = measured_with_cause("unknown");
  CHECK(found["containers"][0]["waited_seconds"] > 0);
  CHECK(has(found["missing"].dump(), "the host's PIDs"));
}

TEST_CASE_FIXTURE(NoisyNode, "noise: a pod with no exclusive CPUs, or a bad length, is an error") {
  kernel.run();
  const Output shared = noise({"lab/web"});
  CHECK(shared.status == 1);
  CHECK(has(shared.err, "no pod lab/web runs here with exclusive CPUs"));
  CHECK(has(berth(Words{"noise", "--for", "2h"} + flags()).err, "--for: must be from"));
}

TEST_CASE_FIXTURE(NoisyNode, "noise: a lasting loss is a finding, shows everywhere, and ends") {
  add_victim();
  add_intruder("/system.slice/backup.service", "sh");
  kernel.add({.number = 48, .name = "eth0-rx", .mask = {1}, .per_second = 900});
  kernel.add({.number = 49, .name = "idle", .mask = {2}});
  kernel.add({.number = 50, .name = "own-vf", .mask = {33}, .per_second = 900});
  must(write_file(fmt::format("{}/sys/bus/pci/devices/{}/msi_irqs/50", root.path(),
                              node.machine().vf_address(0)),
                  "msix"));
  kernel.run();
  const Agent agent(flags() + Words{"--noise-interval=1s"});
  agent.wait_until_ready();
  const auto findings_in = [](const Output& output) {
    std::string text;
    const nlohmann::json document = nlohmann::json::parse(output.out);
    for (const nlohmann::json& finding : document["findings"])
      text += fmt::format("{} {}: {}\n", finding["kind"].get<std::string>(), finding["pod"].dump(),
                          finding["message"].get<std::string>());
    return text;
  };
  std::string findings;
  REQUIRE_MESSAGE(eventually(
                      [&] {
                        findings = findings_in(agent.ask({"check", "-o", "json"}));
                        return has(findings, "to other tasks: backup.service (sh, pid") &&
                               has(findings, "IRQ 48 eth0-rx");
                      },
                      1min),
                  findings);
  CHECK_FALSE(has(findings, "calm"));
  CHECK_FALSE(has(findings, "own-vf"));
  for (const Words& command : {Words{"explain", "lab/dpdk"}, {"whois", "--cpu", "1"}, {"noise"}})
    CHECK_MESSAGE(eventually([&] { return has(agent.ask(command).out, "backup.service"); }),
                  command[0]);
  const std::string metrics = agent.get("/metrics").body;
  CHECK(occurrences(metrics, "\nberth_container_noise_wait_ratio{") == 2);
  CHECK_FALSE(has(metrics, "backup"));

  const std::string snapshot = root.path() + "/snapshot";
  CHECK(eventually([&] {
    remove_tree(snapshot);
    return berth(Words{"snapshot", snapshot} + flags()).status == 0 &&
           has(berth({"noise", "--from", snapshot}).out, "backup.service") &&
           has(findings_in(berth({"check", "--from", snapshot, "-o", "json"})), "cpu_noise");
  }));

  kernel.freeze();
  CHECK(eventually([&] { return findings_in(agent.ask({"check", "-o", "json"})).empty(); }));
}

TEST_CASE("noise: a released snapshot has none, and says so") {
  const Output output = berth({"noise", "--from", "tests/data/released/snapshot"});
  CHECK(output.status == 2);
  CHECK(has(output.err, "no noise has been measured there"));
}

TEST_CASE("noise: --for cannot change a recorded measurement, and the command says so") {
  const Words recorded = {"noise", "--from", recording("busy")};
  CHECK(has(berth(recorded + Words{"--for", "10s"}).err, "--for has no effect"));
  CHECK_FALSE(has(berth(recorded).err, "--for"));
}

// The same node, with interrupts that may run anywhere.
struct SteeredNode : NoisyNode {
  SteeredNode() {
    kernel.add({.number = 30, .name = "eth0", .mask = node.machine().all_cpus()});
    kernel.add({.number = 31, .name = "eth1", .mask = {1}, .numa_node = 0});
    kernel.run(1h);
  }
  [[nodiscard]] Words with_state() const {
    return flags() + Words{"--state-dir", root.path() + "/state"};
  }
  void start(const std::string& steering) {
    agent.emplace(with_state() + Words{"--steer-interrupts", steering});
  }
  [[nodiscard]] std::string masks() const { return kernel.mask_of(30) + ' ' + kernel.mask_of(31); }
  [[nodiscard]] bool masks_become(const std::string& wanted) const {
    return eventually([&] { return masks() == wanted; });
  }

  const std::string original = "0-63 1";
  const std::string steered = "0,3-32,35-63 0,3-15,32,35-47";
  std::optional<Agent> agent;
};

TEST_CASE_FIXTURE(SteeredNode,
                  "interrupts: they leave exclusive CPUs, and return with the pods' end") {
  start("on");
  REQUIRE_MESSAGE(masks_become(steered), masks());
  node.remove("dpdk");
  must(node.publish());
  CHECK_MESSAGE(masks_become("0-1,3-33,35-63 1"), masks());
  node.remove("calm");
  must(node.publish());
  CHECK(masks_become(original));
  CHECK(eventually([&] { return !exists(root.path() + "/state/interrupts"); }));
}

TEST_CASE_FIXTURE(SteeredNode, "interrupts: a dry run shows the moves, and writes nothing") {
  start("dry-run");
  CHECK(eventually([&] {
    return has(agent->ask({"check", "-o", "json"}).out, "Steering would move 2 interrupts");
  }));
  CHECK(has(agent->log(), "steering would move IRQ 31 eth1, from CPU 1 to CPUs 0,3-15,32,35-47"));
  CHECK(masks() == original);
  CHECK_FALSE(exists(root.path() + "/state/interrupts"));
}

TEST_CASE_FIXTURE(SteeredNode, "interrupts: the masks are given back, also after a kill") {
  start("on");
  REQUIRE(masks_become(steered));
  CHECK(has(agent->ask({"release", "--all", "--dry-run"}).out, "IRQ 31 eth1"));
  CHECK(masks() == steered);
  CHECK(has(agent->ask({"release", "--all"}).out, "2 interrupts"));
  CHECK(masks() == original);
  CHECK(agent->ask({"resume"}).status == 0);
  REQUIRE(masks_become(steered));
  agent->process().signal(SIGKILL);
  agent.reset();
  REQUIRE(masks() == steered);
  SUBCASE("by release") { CHECK(berth(Words{"release", "--all"} + with_state()).status == 0); }
  SUBCASE("by uninstall") {
    CHECK(has(berth(Words{"uninstall"} + with_state()).out, "Restored the masks of 2 interrupts"));
  }
  SUBCASE("by an agent that no longer steers") { start("off"); }
  CHECK(masks_become(original));
}

}  // namespace
}  // namespace berth::test
