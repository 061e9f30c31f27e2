// Berth never holds up a pod: when it connects to NRI, and what its replies carry.

#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

struct WithSlowPod : Enforcing {
  WithSlowPod() { node.run({.name = "slow", .milli = 500}); }

  void use_cri_o() {
    node.runtime_name = "cri-o";
    node.version = "1.34.0";
  }
  [[nodiscard]] bool waits_because(const std::string& sign) const {
    return eventually(
        [&] { return has(agent->ask({"check", "-o", "json"}).out, "ns/slow (" + sign + ')'); });
  }
  [[nodiscard]] int connections() {
    int count = 0;
    node.with_nri([&](ScriptedNri& nri) { count = nri.connections; });
    return count;
  }
};

TEST_CASE_FIXTURE(WithSlowPod, "NRI waits for a container that is being stopped, and CRI serves") {
  std::string sign;
  node.begin_stop("slow");
  SUBCASE("the kubelet has dropped its pod") {
    node.unlist("slow");
    sign = "the kubelet no longer lists it";
  }
  SUBCASE("CRI-O holds its lock") {
    use_cri_o();
    sign = "the runtime holds its lock";
  }
  SUBCASE("its process has a signal pending") {
    must(write_file(node.cgroup_directory("slow") + "/cgroup.procs", "4242\n"));
    write_tree(node.root(), {{"proc/4242/status", "SigPnd:\t0\nShdPnd:\t0000000000004000\n"}});
    sign = "it has been signalled";
  }
  launch();
  CHECK(waits_because(sign));
  node.run({.name = "new", .milli = 2000});
  CHECK(node.comes_to("new", "1,17"));
  CHECK(connections() == 0);
  node.remove("slow");
  REQUIRE(eventually([&] { return node.nri_connected(); }));
  CHECK(finds(""));
  CHECK(agent->metric("berth_nri_stalls_total") == 0);
}

TEST_CASE_FIXTURE(WithSlowPod, "the wait has a bound, and a stall is a finding and a metric") {
  node.begin_stop("slow");
  expected_stalls = 1;
  SUBCASE("the wait runs out") {
    node.unlist("slow");
    launch({"--nri-connect-wait=1s"});
  }
  SUBCASE("nothing shows the stop") { launch(); }
  CHECK(finds("nri_stalled error "));
  CHECK(agent->metric("berth_nri_stalls_total") == 1);
  node.remove("slow");
  CHECK(finds(""));
  CHECK(agent->metric("berth_nri_stalled_seconds_total") > 5);
  CHECK(node.run({.name = "new", .milli = 2000}).first.cpus.size() == 2);
  CHECK(connections() == 1);
}

TEST_CASE_FIXTURE(WithSlowPod, "on CRI-O, containers in the way are moved through CRI afterwards") {
  use_cri_o();
  node.run({.name = "web", .milli = 500});
  launch_with_nri();
  settle();
  node.begin_stop("slow");
  CHECK(node.run({.name = "new", .milli = 2000}).first.cpus.str() == "1,17");
  CHECK(node.comes_to("web", "0,2-16,18-31"));
}

TEST_CASE_FIXTURE(WithSlowPod,
                  "on CRI-O, containers that are being stopped keep none from its pin") {
  use_cri_o();
  for (const char* name : {"s1", "s2", "s3", "s4", "s5", "s6"}) {
    node.run({.name = name, .milli = 500});
    node.begin_stop(name);
  }
  node.run({.name = "a", .milli = 2000});
  launch();
  CHECK(node.comes_to("a", "1,17"));
}

TEST_CASE_FIXTURE(WithSlowPod, "a live connection is kept through a change of mode and a release") {
  launch_with_nri();
  node.begin_stop("slow");
  reload("mode: observe");
  CHECK(eventually([&] { return node.run({.name = "a", .milli = 2000}).first.cpus.size() == 32; }));
  reload("mode: enforce\npolicies: [{policy: closest}]");
  CHECK(eventually([&] { return node.get("a").cgroup.cpus.size() == 2; }));
  CHECK(node.run({.name = "b", .milli = 2000}).first.cpus.size() == 2);
  CHECK(agent->ask({"release", "--all"}).status == 0);
  CHECK(node.run({.name = "c", .milli = 2000}).first.cpus.size() == 32);
  CHECK(node.nri_connected());
  CHECK(connections() == 1);
}

TEST_CASE_FIXTURE(WithSlowPod, "NRI that is wanted and not there is a finding") {
  std::string cause;
  SUBCASE("it is switched off") {
    must(remove_file(node.root() + "/run/nri/nri.sock"));
    cause = "Switch NRI on";
  }
  SUBCASE("the runtime is too old") {
    node.version = "1.7.19";
    cause = "connecting could deadlock containerd 1.7.19";
  }
  launch();
  CHECK(finds("nri_disconnected warning "));
  CHECK(has(agent->ask({"check", "-o", "json"}).out, cause));
  reload("mode: enforce\nnri_socket: none\npolicies: [{policy: closest}]");
  CHECK(finds(""));
}

}  // namespace
}  // namespace berth::test
