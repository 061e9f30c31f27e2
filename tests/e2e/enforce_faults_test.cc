// Enforcement while the disk, the runtime or the clock misbehaves.

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <future>

#include "providers/ledger/ledger.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

const Pin kUnpinned{CpuSet::range(0, 31), {0, 1}, 200'000};

// A file system of 64 KiB that only this thread, and the processes that it starts, can see.
class SmallDisk {
 public:
  explicit SmallDisk(std::string path) : path_(std::move(path)) {
    must(make_directories(path_));
    if (::unshare(CLONE_NEWNS) != 0 ||
        ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        ::mount("tmpfs", path_.c_str(), "tmpfs", 0, "size=64k") != 0)
      must(errno_status("mounting " + path_));
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { ::umount2(path_.c_str(), MNT_DETACH); }

  void fill() const {
    for (int page = 0; write_file(path_ + "/filler-" + std::to_string(page), "x").ok(); ++page) {
    }
  }
  // By a mount on top, since the agent has files open for writing.
  void make_read_only() const {
    REQUIRE(::mount(path_.c_str(), path_.c_str(), nullptr, MS_BIND, nullptr) == 0);
    REQUIRE(::mount(nullptr, path_.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr) ==
            0);
  }

 private:
  std::string path_;
};

bool may_mount() {
  return run({"/usr/bin/env", "unshare", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"})
             .status == 0;
}

TEST_SUITE("a full or read-only disk, which needs the right to mount" *
           doctest::skip(!may_mount())) {
  TEST_CASE_FIXTURE(Enforcing, "release works when state_dir is full or read-only") {
    const SmallDisk disk(node.state_dir());
    launch_with_nri();
    node.run({.name = "a", .milli = 2000});
    settle();
    bool read_only = false;
    bool has_agent = true;
    SUBCASE("full") { disk.fill(); }
    SUBCASE("read-only") { read_only = true; }
    SUBCASE("read-only, with no agent") {
      read_only = true;
      has_agent = false;
      kill();
    }
    if (read_only) disk.make_read_only();
    const Output output = has_agent ? agent->ask({"release", "--all"})
                                    : berth(Words{"release", "--all"} + node.flags());
    CHECK_MESSAGE(output.status == 0, output.out, output.err);
    CHECK(node.get("a").cgroup == kUnpinned);
    CHECK(exists(node.state_dir() + "/released") == !read_only);
    CHECK(has(output.out, "an agent that starts in enforce mode would pin again") == read_only);
    if (has_agent) {
      CHECK(node.run({.name = "later", .milli = 2000}).first.cpus.size() == 32);
      settle();
      CHECK(node.get("later").cgroup == kUnpinned);
    }
    kill();
    if (read_only) ::umount2(node.state_dir().c_str(), MNT_DETACH);
  }
}

TEST_CASE_FIXTURE(Enforcing, "release does not miss a container that is being created") {
  launch_with_nri();
  node.run({.name = "web", .milli = 500});
  node.admit({.name = "slow", .milli = 2000});
  must(node.create("slow"));
  REQUIRE(node.get("slow").first.cpus.size() == 2);
  auto released = std::async(std::launch::async, [&] { return agent->ask({"release", "--all"}); });
  REQUIRE(eventually([&] { return node.get("slow").updates > 0; }));

  SUBCASE("it starts while the caller waits") {
    node.start("slow");
    const Output output = released.get();
    CHECK_MESSAGE(output.status == 0, output.out, output.err);
    CHECK(node.get("slow").cgroup == kUnpinned);
  }
  SUBCASE("it starts only later") {
    const Output output = released.get();
    CHECK(output.status == 1);
    CHECK(has(output.out, "ns/slow/main: it has been created, and has yet to start"));
    node.start("slow");
    CHECK(eventually([&] { return node.get("slow").cgroup == kUnpinned; }));
  }
  CHECK(node.get("web").cgroup.cpus.size() == 32);
  CHECK(eventually([&] { return !exists(ledger_path(node.state_dir())); }));
}

TEST_CASE_FIXTURE(Enforcing, "a release waits until a lost ledger has been rebuilt") {
  launch_with_nri();
  node.run({.name = "a", .milli = 2000});
  kill();
  must(remove_file(ledger_path(node.state_dir())));
  // Adoption gives a kubelet that hangs two seconds.
  node.kubelet().answer(SimulatedKubelet::kList, [](const std::string&, const rpc::CallPtr&) {});
  const Agent restarted(node.flags() + Words{"--kubelet-timeout=1m"});
  CHECK(has(restarted.ask({"release", "--all"}).out, "Released 1 container."));
  CHECK(node.get("a").cgroup == kUnpinned);
}

TEST_CASE_FIXTURE(Enforcing, "release does not wait behind a repair that hangs") {
  node.set_cpu_policy("static");
  node.set_config("repair: true");
  node.run({.name = "stuck", .milli = 2000, .kubelet_cpus = {1, 17}, .updates_hang = true});
  launch();
  node.write_cpus("stuck", {5});
  REQUIRE(eventually([&] { return node.get("stuck").updates == 1; }));
  CHECK(agent->ask({"release", "--all"}).status == 0);
  // The update has yet to time out.
  CHECK(agent->metric(R"(berth_container_updates_total{result="failed"})") == 0);
}

TEST_CASE_FIXTURE(Enforcing, "containers whose updates hang delay no other") {
  for (const char* name : {"stuck-1", "stuck-2", "stuck-3"})
    node.run({.name = name, .milli = 2000, .updates_hang = true});
  node.run({.name = "a", .milli = 2000});
  node.run({.name = "web", .milli = 500});
  launch({"--nri-socket=none"});
  CHECK(node.comes_to("a", "4,20"));
  CHECK(node.comes_to("web", "0,5-16,21-31"));
  settle();
  CHECK(agent->metric(R"(berth_container_updates_total{result="failed"})") == 0);
  CHECK(node.get("stuck-1").updates == 1);
}

TEST_CASE_FIXTURE(Enforcing,
                  "a recreated pod is placed by its own devices, not its predecessor's") {
  node.writes_device_checkpoint = true;
  launch_with_nri();
  CHECK(node.run({.name = "db-0", .milli = 2000, .gpus = {0}}).first.cpus.str() == "1,17");
  settle();
  node.supersede("db-0", "!old");
  const ScriptedNode::Container successor = node.run({.name = "db-0", .milli = 2000, .gpus = {2}});
  CHECK(successor.first.cpus.str() == "8,24");
  CHECK(successor.env.at("BERTH_DEVICE_CPUS") == demo::Machine().gpu_address(2) + "=8,24");
  node.remove("!old");
  CHECK(finds(""));
}

TEST_CASE_FIXTURE(Enforcing, "a pod that is recreated again and again needs no checkpoint") {
  launch_with_nri();
  // More often than the runtime may be listed, so the view has the earlier pod's UID.
  for (int round = 0; round < 8; ++round) {
    const bool on_second_node = round % 2 == 1;
    const auto pod = node.run({.name = "db-0", .milli = 2000, .gpus = {on_second_node ? 2 : 0}});
    CHECK(pod.first.cpus.str() == (on_second_node ? "8,24" : "1,17"));
    CHECK(eventually([&] { return has(agent->get("/metrics").body, "pod=\"db-0\""); }));
    node.remove("db-0");
  }
}

TEST_CASE_FIXTURE(Enforcing, "a container that was created in the future is adopted all the same") {
  node.run(
      {.name = "early", .milli = 2000, .listed = false, .clock_ahead = 1h, .grace_seconds = 0});
  launch_with_nri();
  CHECK(node.comes_to("early", "1,17"));
  settle();
  node.with_nri([](ScriptedNri& nri) { CHECK(nri.connections == 1); });
}

TEST_CASE_FIXTURE(Enforcing, "a second agent does not enforce, even when state_dir is removed") {
  launch_with_nri();
  node.run({.name = "a", .milli = 2000});
  settle();
  remove_tree(node.state_dir());
  const Agent second(node.flags());
  CHECK(eventually([&] { return has(summary(second.node()), "enforcement_refused error"); }));
  CHECK(has(second.ask({"check", "-o", "json"}).out, "Run one agent on a node"));
  CHECK(eventually([&] { return read_ledger(ledger_path(node.state_dir())).ok(); }));
  kill();
  CHECK(eventually([&] { return second.node().enforcement().channel() == "nri"; }));
  CHECK(node.get("a").updates == 0);
}

TEST_CASE_FIXTURE(Enforcing, "a shutdown that has to be forced does not exit with 0") {
  launch_with_nri();
  settle();
  REQUIRE(::mkfifo((node.state_dir() + "/.ledger.new").c_str(), 0600) == 0);
  node.run({.name = "a", .milli = 2000});
  agent->process().signal(SIGTERM);
  CHECK(agent->process().wait(Clock::now() + 30s) == 1);
  CHECK(has(agent->log(), "forcing the exit"));
}

// ./dev bench enforcement times this, with more ids.
TEST_CASE_FIXTURE(Enforcing, "a container with thousands of device ids is placed with them all") {
  node.offer_slots(4000);
  launch_with_nri();
  node.admit({.name = "many", .milli = 2000, .slots = 1000});
  settle();  // Only a read that begins after the Allocator has heard of the pod counts.
  agent->wait_for_read();
  must(node.create("many"));
  node.start("many");
  CHECK(node.comes_to("many", "1,17"));
  settle();
  CHECK(
      must(read_ledger(ledger_path(node.state_dir()))).placements.at(0).allocation.devices.size() ==
      1000);
}

TEST_CASE_FIXTURE(WholeNode, "a namespace that begins with plan- does not pass for a planned pod") {
  node.add({.namespace_name = "plan-b", .name = "holder", .gpus = {3}});
  must(node.publish());
  must(write_file(
      root.path() + "/pod.yaml",
      "{kind: Pod, apiVersion: v1, metadata: {name: p}, spec: {containers: [{name: c}]}}"));
  const Output output =
      berth(Words{"plan", root.path() + "/pod.yaml", "--policy=closest", "-o", "json"} + flags());
  CHECK_MESSAGE(output.status == 0, output.err);
  CHECK_FALSE(has(output.out, "The devices are those that the policy would choose"));
}

}  // namespace
}  // namespace berth::test
