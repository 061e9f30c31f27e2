// Canaries, the way back, the audit trail, and which sockets take changes.

#include <fmt/format.h>

#include "protos/methods.h"
#include "providers/ledger/ledger.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

std::string canary_config(const std::string& mode, const std::string& ring) {
  return fmt::format(
      "mode: {}\nnode_labels: {{ring: {}}}\npolicies:\n"
      "  - {{nodes: {{labels: {{ring: canary}}}}, mode: enforce, policy: closest}}\n"
      "  - {{mode: Observe}}\n",
      mode, ring);
}

// The audit trail, a line for each entry.
std::string audit_trail(const Agent& agent) {
  std::string text;
  const auto history =
      must(connect(agent.socket())
               ->ask(methods::node_service::kGetHistory, v1::GetHistoryRequest(), 20s));
  for (const v1::Event& event : history.events()) {
    if (!event.cause().empty())
      text += fmt::format("{} {}{}: {} > {}: {}\n", event.type(), event.pod(), event.pool(),
                          event.old_value(), event.new_value(), event.cause());
  }
  return text;
}

bool audits(const Agent& agent, const std::string& line) {
  if (eventually([&] { return has(audit_trail(agent), line); })) return true;
  MESSAGE(audit_trail(agent));
  return false;
}

TEST_CASE_FIXTURE(Enforcing, "a section lowers the mode for its nodes, without a finding") {
  node.set_config(canary_config("enforce", "stable"));
  node.run({.name = "a", .milli = 2000});
  launch();
  settle();
  CHECK(agent->node().enforcement().mode() == "observe");
  CHECK(summary(agent->node()) == "");
  CHECK(agent->metric(R"(berth_source_up{source="placement"})") == 1);
  CHECK(node.get("a").updates == 0);
  reload(canary_config("enforce", "canary"));
  CHECK(node.comes_to("a", "1,17"));
}

TEST_CASE_FIXTURE(Enforcing, "until the Node's labels have come, a canary's config only observes") {
  node.set_cpu_policy("static");
  node.set_config(
      "mode: enforce\nread_node_labels: true\nkubeconfig: /nonexistent\npolicies: [{nodes: "
      "{labels: {ring: canary}}, policy: closest}, {mode: dry-run, policy: closest}]");
  launch();
  settle();
  CHECK(agent->node().enforcement().mode() == "observe");
  CHECK(summary(agent->node()) == "");
}

TEST_CASE_FIXTURE(Enforcing, "a section cannot raise the mode") {
  node.set_config(canary_config("dry-run", "canary"));
  node.run({.name = "a", .milli = 2000});
  launch();
  settle();
  CHECK(agent->node().enforcement().mode() == "dry-run");
  CHECK(node.get("a").updates == 0);
  CHECK(has(agent->log(), "config.yaml:4: a section cannot raise the mode to enforce"));
  const Output checked = berth({"config", "check", node.root() + "/config.yaml"});
  CHECK(checked.status == 0);
  CHECK(has(checked.err, "cannot raise the mode"));
  node.set_config("policies: [{mode: dry-run}]");
  CHECK(has(berth({"config", "check", node.root() + "/config.yaml"}).err, "needs a policy"));
}

TEST_CASE_FIXTURE(Enforcing, "pins that outlast enforcing are shown, counted and reported") {
  node.set_config(canary_config("enforce", "canary"));
  launch_with_nri();
  node.run({.name = "web", .milli = 500});
  node.run({.name = "trainer", .milli = 4000, .gpus = {2}});
  node.run({.name = "brief", .milli = 2000, .gpus = {0}});
  settle();
  bool has_runtime = true;
  SUBCASE("after a reload") { reload("mode: observe"); }
  SUBCASE("after the canary's label is taken off") { reload(canary_config("enforce", "stable")); }
  SUBCASE("after a rollback of the chart, which takes the runtime's socket too") {
    node.set_config("runtime_socket: none");
    launch();
    has_runtime = false;
  }
  const std::string held = R"(berth_numa_resource_assigned{numa_node="1",resource="cpu"})";
  REQUIRE(finds("pins_left warning "));
  CHECK(agent->metric(held) == 4);
  CHECK(has(agent->node().findings(0).remedy(), "berth release --all"));
  CHECK(has(agent->node().findings(0).remedy(), "runtime.enabled") != has_runtime);
  CHECK_FALSE(has(agent->ask({"status"}).out, "may use any CPU"));
  CHECK(has(agent->ask({"explain", "-o", "json", "ns/trainer"}).out,
            "pinned it to CPUs 8-9,24-25 while enforcing"));
  CHECK(must(get_pod(agent->socket(), "ns", "trainer"))
            .pod_resources()
            .containers(0)
            .cpu_ids_size() == 4);
  CHECK(audits(*agent, has_runtime
                           ? "mode : enforce > observe: the config was reloaded"
                           : "mode : stopped > observe: the agent has started with the ledger"));

  // A container's next attempt has no pin.
  node.stop("brief");
  must(node.create("brief"));
  node.start("brief");
  CHECK(eventually([&] { return has(agent->node().findings(0).message(), "on 2 containers"); }));
  if (!has_runtime) {
    const Words offline = node.flags() + Words{"--socket", node.root() + "/none"};
    CHECK(has(berth(Words{"check"} + offline).out, "on 2 containers"));
    CHECK(has(agent->ask({"release", "--all"}).err, "set runtime.enabled"));
    CHECK_FALSE(exists(node.state_dir() + "/released"));
    return;
  }
  // A chart that only observes does not mount the kubelet's files.
  must(remove_file(node.root() + "/var/lib/kubelet/memory_manager_state"));
  CHECK(has(agent->ask({"release", "--all", "--dry-run"}).out, "Would release 2 containers"));
  CHECK(agent->ask({"release", "ns/trainer"}).status == 0);
  CHECK(node.get("trainer").cgroup == Pin{CpuSet::range(0, 31), {0, 1}, 400'000});
  CHECK(node.get("web").cgroup.cpus.size() == 26);
  CHECK(eventually([&] { return agent->metric(held) == 0; }));
  CHECK(has(agent->ask({"resume"}).out, "The release has ended"));
  CHECK(must(read_ledger(ledger_path(node.state_dir()))).released_pods.empty());
  CHECK(agent->ask({"release", "--all"}).status == 0);
  CHECK(node.get("web").cgroup.cpus.size() == 32);
  CHECK(finds(""));
}

TEST_CASE_FIXTURE(Enforcing, "leftover pins show without an agent, and in a snapshot") {
  launch_with_nri();
  node.run({.name = "trainer", .milli = 2000});
  kill();
  const Words offline = node.flags() + Words{"--socket", node.root() + "/none"};
  CHECK(berth(Words{"check"} + offline).status == 0);
  node.set_config("mode: observe");
  CHECK(has(berth(Words{"check"} + offline).out, "pins_left"));
  REQUIRE(berth(Words{"snapshot", node.root() + "/snapshot"} + offline).status == 0);
  CHECK(has(berth({"check", "--from", node.root() + "/snapshot"}).out, "pins_left"));
  CHECK(has(berth(Words{"release", "ns/trainer", "--dry-run"} + offline).out, "ns/trainer/main"));
  CHECK(node.get("trainer").cgroup.cpus.size() == 2);
  CHECK(berth(Words{"release", "ns/trainer"} + offline).status == 0);
  CHECK(node.get("trainer").cgroup.cpus.size() == 32);

  node.set_config("mode: enforce\npolicies: [{policy: closest}]");
  launch_with_nri();
  settle();
  CHECK(node.get("trainer").cgroup.cpus.size() == 32);
  CHECK(agent->ask({"resume"}).out == "ns/trainer will be placed again.\n");
  CHECK(node.comes_to("trainer", "1,17"));
}

TEST_CASE_FIXTURE(Enforcing,
                  "a released pod goes to the shared pool, and stays until it is resumed") {
  launch_with_nri();
  node.run({.name = "web", .milli = 500});
  node.run({.name = "keep", .milli = 2000});
  node.run({.name = "sick", .milli = 4000, .gpus = {2}});
  const Output tried = agent->ask({"release", "ns/sick", "--dry-run"});
  CHECK(tried.out == "Would release 1 container. Nothing has changed.\n  ns/sick/main\n");
  CHECK(node.get("sick").updates == 0);

  const Pin shared{must(CpuSet::parse("0,2-16,18-31")), {0, 1}, 400'000};
  CHECK(has(agent->ask({"release", "ns/sick"}).out, "Released 1 container."));
  CHECK(node.get("sick").cgroup == shared);
  CHECK(node.comes_to("web", shared.cpus.str()));
  CHECK(node.get("keep").updates == 0);
  launch_with_nri();
  node.stop("sick");
  must(node.create("sick"));
  node.start("sick");
  CHECK(node.get("sick").first == shared);
  CHECK(finds(""));
  CHECK(eventually([&] {
    return has(agent->ask({"explain", "-o", "json", "ns/sick"}).out, "berth release was run");
  }));

  CHECK(has(agent->ask({"resume", "ns/keep"}).err, "ns/keep is not released"));
  CHECK(agent->ask({"resume", "ns/sick"}).status == 0);
  CHECK(node.comes_to("sick", "8-9,24-25"));
  CHECK(audits(*agent,
               "moved sick: pool shared > CPUs 8-9,24-25, memory on NUMA node 1: berth resume"));
  for (const Words& mistake : {Words{"release", "ns/nobody"},
                               {"release", "sick"},
                               {"release"},
                               {"release", "ns/sick", "--all"},
                               {"release", "ns/"}})
    CHECK(agent->ask(mistake).status == 2);
  CHECK(node.get("sick").cgroup.cpus.size() == 4);
}

TEST_CASE_FIXTURE(Enforcing, "releasing a pod lets a container start that its rule has failed") {
  node.set_config("mode: enforce\npolicies: [{policy: closest, rules: [{on_failure: fail}]}]");
  launch_with_nri();
  node.admit({.name = "huge", .milli = 64'000});
  REQUIRE_FALSE(node.create("huge").ok());
  CHECK(agent->ask({"release", "ns/huge"}).status == 0);
  CHECK(node.create("huge").ok());
}

TEST_CASE_FIXTURE(Enforcing, "resume ends a release, through the agent or without one") {
  launch_with_nri();
  node.run({.name = "a", .milli = 2000});
  CHECK(agent->ask({"resume"}).out == "Nothing was released.\n");
  REQUIRE(agent->ask({"release", "--all"}).status == 0);
  REQUIRE(node.get("a").cgroup.cpus.size() == 32);
  SUBCASE("through it") {
    CHECK(has(agent->ask({"resume"}).out, "The release has ended"));
    CHECK(audits(*agent, "mode : enforce (held up) > enforce"));
  }
  SUBCASE("without") {
    kill();
    CHECK(has(berth(Words{"resume"} + node.flags()).out, "The release has ended"));
    launch();
  }
  CHECK(node.comes_to("a", "1,17"));
}

TEST_CASE_FIXTURE(Enforcing, "each change is in the history and the log, and a pool's only once") {
  for (const char* name : {"web1", "web2", "web3"}) node.run({.name = name, .milli = 500});
  node.run({.name = "old", .milli = 2000});
  launch_with_nri();
  REQUIRE(node.comes_to("web3", "0,2-16,18-31"));
  node.run({.name = "new", .milli = 2000, .gpus = {2}});
  settle();
  node.write_cpus("new", {3});
  REQUIRE(node.comes_to("new", "8,24"));
  node.remove("old");
  REQUIRE(node.comes_to("web3", "0-7,9-23,25-31"));
  settle();
  REQUIRE(agent->ask({"release", "--all"}).status == 0);
  CHECK(audits(*agent, R"(mode : stopped > enforce: the agent has started
moved old: CPUs 0-31, memory on NUMA nodes 0-1 > CPUs 1,17, memory on NUMA node 0: it was running without a placement
pool shared: CPUs 0-31 > CPUs 0,2-16,18-31: ns/old/main took CPUs
moved new: nothing > CPUs 8,24, memory on NUMA node 1: it is being created
pool shared: CPUs 0,2-16,18-31 > CPUs 0,2-7,9-16,18-23,25-31: ns/new/main took CPUs
moved new: CPU 3, memory on NUMA node 1 > CPUs 8,24, memory on NUMA node 1: something else had changed its cpuset
pool shared: CPUs 0,2-7,9-16,18-23,25-31 > CPUs 0-7,9-23,25-31: ns/old/main gave up CPUs
mode : enforce > enforce (held up): enforcement_refused says: Nothing is placed: berth release --all has been run.
moved new: CPUs 8,24, memory on NUMA node 1 > CPUs 0-31, memory on NUMA nodes 0-1: berth release was run
pool shared: CPUs 0-7,9-23,25-31 > CPUs 0-31: berth release was run
)"));
  CHECK(
      has(agent->log(),
          "moved for ns/new/main: from nothing to CPUs 8,24, memory on NUMA node 1, since it is"));
  CHECK(
      has(agent->ask({"history"}).out, "pool shared: from CPUs 0-31 to CPUs 0,2-16,18-31, since"));
}

TEST_CASE_FIXTURE(Enforcing,
                  "the read-only socket changes nothing, and a setting makes the other so") {
  Words read_only_sockets;
  SUBCASE("by default") { launch_with_nri(); }
  SUBCASE("with the setting") {
    launch_with_nri({"--release-on-socket=false"});
    read_only_sockets.push_back(agent->socket());
  }
  const std::string folder = parent_of(agent->socket()) + "/read-only";
  read_only_sockets.push_back(folder + "/kubelet.sock");
  node.run({.name = "a", .milli = 2000});
  settle();
  for (const std::string& socket : read_only_sockets) {
    CHECK(list_names(socket) == "a");
    CHECK(berth({"release", "--all", "--dry-run", "--socket", socket}).status == 0);
    for (const Words& change : {Words{"release", "--all"}, {"release", "ns/a"}, {"resume"}})
      CHECK(has(berth(change + Words{"--socket", socket}).err, "this socket is read-only"));
  }
  CHECK(node.get("a").cgroup.cpus.size() == 2);
  CHECK(
      berth(Words{"release", "--all"} + node.flags(), {"BERTH_SOCKET=" + agent->socket()}).status ==
      0);
  CHECK(node.get("a").cgroup.cpus.size() == 32);
}

}  // namespace
}  // namespace berth::test
