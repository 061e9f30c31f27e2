// Enforcement on other runtimes and machines than containerd with runc on a plain server.

#include <fmt/format.h>
#include <re2/re2.h>

#include "providers/ledger/ledger.h"
#include "tests/support/enforcing.h"

namespace berth::test {
namespace {

// What a container of two CPUs has if nothing has touched it.
const Pin kUntouched{CpuSet::range(0, 31), {0, 1}, 200'000};

TEST_CASE_FIXTURE(Enforcing, "the containers of a pod with pod-level resources stay shared") {
  const Words names = {"a", "b", "c"};
  PodScript bare{.name = "bare", .containers = names, .pod_milli = 2000};
  const auto run_pods = [&] {
    node.admit(bare);
    for (const std::string& name : names) {
      must(node.create("bare", name));
      node.start("bare", name);
    }
    // It requests one CPU, and has the pod's limit.
    node.admit({.name = "mixed", .pod_milli = 2000});
    must(node.create("mixed", "main", 1000));
    node.start("mixed");
  };
  SUBCASE("through NRI") {
    launch_with_nri();
    run_pods();
  }
  SUBCASE("before the kubelet lists the pod") {
    bare.listed = false;
    launch_with_nri();
    run_pods();
  }
  SUBCASE("through CRI") {
    run_pods();
    launch({"--nri-socket=none"});
  }
  node.run({.name = "plain", .milli = 2000});
  REQUIRE(node.comes_to("plain", "1,17"));
  const Pin shared{CpuSet::range(0, 31) - CpuSet{1, 17}, {0, 1}, 200'000};
  for (const std::string& name : names)
    CHECK(eventually([&] { return node.get("bare", name).cgroup == shared; }));
  CHECK(eventually([&] { return node.get("mixed").cgroup == shared; }));
}

TEST_CASE_FIXTURE(Enforcing, "on crun 1.21 a quota is lifted, and not turned into 1% of a CPU") {
  node.quota_updates = ScriptedNode::QuotaUpdates::kAsOldCrun;
  node.run({.name = "a", .milli = 2000});
  int updates = 2;
  SUBCASE("its child cgroup shows that it is crun") {
    must(make_directories(node.cgroup_directory("a") + "/container"));
    updates = 1;
  }
  SUBCASE("only the first update shows it") {}
  launch({"--nri-socket=none"});
  CHECK(eventually([&] { return node.get("a").cgroup.quota == 409'601'000; }));
  CHECK(node.get("a").stored.quota < 0);
  settle();
  launch_with_nri();
  CHECK(node.run({.name = "b", .milli = 2000}).first.quota == kNoQuota);
  settle();
  CHECK(node.get("a").updates == updates);
  CHECK(finds(""));
  CHECK(agent->ask({"release", "--all"}).status == 0);
  CHECK(node.get("a").cgroup == kUntouched);
}

TEST_CASE_FIXTURE(Enforcing, "a quota that stays is reported as such, and the updates end") {
  node.quota_updates = ScriptedNode::QuotaUpdates::kIgnored;
  node.run({.name = "a", .milli = 2000});
  launch({"--nri-socket=none"});
  CHECK(finds("quota_not_lifted warning a"));
  CHECK(node.get("a").cgroup == Pin{{1, 17}, {0}, 200'000});
  node.write_cpus("a", {5});
  CHECK(node.comes_to("a", "1,17"));
  settle();
  CHECK(node.get("a").updates == 3);
  CHECK(finds("quota_not_lifted warning a"));
}

TEST_CASE_FIXTURE(Enforcing, "a sandboxed pod is left alone, whatever its handler is called") {
  PodScript sandboxed{.name = "box", .milli = 2000};
  SUBCASE("gVisor") {
    sandboxed.handler = "runsc";
    sandboxed.processes = Processes::kBesideEmptyCgroup;
  }
  SUBCASE("gVisor, under another name") {
    sandboxed.handler = "untrusted";
    sandboxed.processes = Processes::kBesideEmptyCgroup;
  }
  SUBCASE("Kata on CRI-O, under another name") {
    node.runtime_name = "cri-o";
    node.version = "1.34.0";
    sandboxed.handler = "vm";
    sandboxed.processes = Processes::kElsewhere;
  }
  launch_with_nri();
  CHECK(node.run(sandboxed).first == kUntouched);
  CHECK(node.run({.name = "plain", .milli = 2000}).first.cpus.str() == "1,17");
  CHECK(finds("container_unmanaged warning box"));
  launch_with_nri();
  CHECK(finds("container_unmanaged warning box"));
  CHECK(node.get("box").updates == 0);
}

TEST_CASE_FIXTURE(Enforcing, "a handler of an unknown name is trusted once it has shown a cgroup") {
  launch_with_nri();
  CHECK(node.run({.name = "first", .milli = 2000, .handler = "fast"}).first == kUntouched);
  CHECK(node.comes_to("first", "1,17"));
  CHECK(node.run({.name = "second", .milli = 2000, .handler = "fast"}).first.cpus.size() == 2);
  CHECK(finds(""));
}

TEST_CASE_FIXTURE(Enforcing, "with mismatched cgroup drivers, containers are left alone") {
  node.has_other_cgroup_driver = true;
  SUBCASE("one was there before Berth") {
    node.run({.name = "first", .milli = 500});
    launch_with_nri();
  }
  SUBCASE("the node was empty") {
    launch_with_nri();
    node.run({.name = "first", .milli = 500});
  }
  CHECK(finds("container_unmanaged warning first"));
  CHECK(has(agent->ask({"check", "-o", "json"}).out, "the same cgroup driver"));
  CHECK(node.run({.name = "next", .milli = 2000}).first == kUntouched);
  CHECK(finds("container_unmanaged warning first; container_unmanaged warning next"));
  CHECK(node.get("next").updates == 0);
}

TEST_CASE_FIXTURE(Enforcing, "on cri-dockerd Berth only observes, and says so") {
  node.runtime_name = "docker";
  node.run({.name = "a", .milli = 2000});
  launch();
  CHECK(finds("enforcement_refused error ; runtime_unsupported info "));
  settle();
  CHECK(node.get("a").updates == 0);
}

TEST_CASE_FIXTURE(Enforcing, "a cri-dockerd that is left over does not displace containerd") {
  demo::SimulatedServer left_over(node.root() + "/run/cri-dockerd.sock", {});
  must(left_over.start());
  launch_with_nri();
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.str() == "1,17");
}

TEST_CASE_FIXTURE(Enforcing, "a cpuset that another plugin has set is left alone, and kept free") {
  const PodScript theirs{.name = "theirs", .milli = 2000, .foreign_cpus = {1, 17}};
  SUBCASE("it is called before Berth") {
    launch_with_nri();
    node.run(theirs);
  }
  SUBCASE("it is called after Berth, so that the first creation fails") {
    node.other_plugin_is_later = true;
    launch_with_nri();
    node.admit(theirs);
    CHECK(has(message_of(node.create("theirs")), "both tried to set"));
    must(node.create("theirs"));
    node.start("theirs");
  }
  SUBCASE("it was there before Berth") {
    node.run({.name = "theirs", .milli = 2000, .foreign_cpus = {1, 2, 17}});
    launch_with_nri();
  }
  CHECK(finds("container_unmanaged warning theirs"));
  CHECK(eventually(
      [&] { return !must(read_ledger(ledger_path(node.state_dir()))).foreign_cpusets.empty(); }));
  launch_with_nri();
  // No further creation fails.
  node.run({.name = "more", .milli = 2000, .foreign_cpus = {2, 18}});
  CHECK(finds("container_unmanaged warning more; container_unmanaged warning theirs"));
  node.run({.name = "ours", .milli = 2000});
  CHECK(node.comes_to("ours", "3,19"));
  CHECK(node.get("theirs").updates == 0);
  CHECK(node.get("theirs").cgroup.quota == 200'000);
  for (const char* pod : {"theirs", "more"}) node.remove(pod);
  CHECK(finds(""));
  CHECK(node.run({.name = "last", .milli = 2000}).first.cpus.str() == "1,17");
}

TEST_CASE_FIXTURE(Enforcing,
                  "a new container's cpuset is foreign, even with a reserved CPU in it") {
  node.run({.name = "ours", .milli = 2000});
  launch({"--nri-socket=none"});
  REQUIRE(node.comes_to("ours", "1,17"));
  settle();
  node.run({.name = "theirs", .milli = 500, .foreign_cpus = {0, 4, 5}});
  CHECK(finds("container_unmanaged warning theirs"));
  CHECK(node.get("theirs").updates == 0);
}

TEST_CASE_FIXTURE(Enforcing,
                  "a container with a GPU hook is still pinned after a failed creation") {
  launch_with_nri();
  node.admit({.name = "a", .milli = 2000, .gpus = {0}, .gpu_nodes = false});
  node.fails_creations = true;
  CHECK_FALSE(node.create("a").ok());
  node.fails_creations = false;
  must(node.create("a"));
  CHECK(node.get("a").first.cpus.str() == "1,17");
}

TEST_CASE_FIXTURE(Enforcing, "only the CPUs of the kubepods cgroup are given out") {
  write_tree(node.root(), {{"sys/fs/cgroup/kubepods/cpuset.cpus.effective", "4-15,20-31\n"}});
  launch_with_nri();
  CHECK(node.run({.name = "a", .milli = 2000}).first.cpus.str() == "5,21");
  CHECK(node.run({.name = "web", .milli = 500}).first.cpus.str() == "4,6-15,20,22-31");
  CHECK(agent->node().kubelet().kubepods_cpus() == "4-15,20-31");
  settle();
  CHECK(agent->ask({"release", "--all"}).status == 0);
  CHECK(node.get("a").cgroup.cpus.str() == "4-15,20-31");
}

// Gives the machine NUMA nodes 2 and 3, with memory and no CPUs. Only 2 says whose it is.
void add_gpu_memory(const ScriptedNode& node) {
  std::string xml = must(read_file(node.root() + "/topology.xml"));
  RE2::GlobalReplace(&xml, R"(nodeset="0x0*3")", R"(nodeset="0xf")");
  std::string nodes;
  for (const int id : {2, 3})
    nodes += fmt::format(
        R"(<object type="NUMANode" os_index="{0}" subtype="GPUMemory" cpuset="0xffffffff" )"
        R"(complete_cpuset="0xffffffff" nodeset="{1:#x}" complete_nodeset="{1:#x}" )"
        R"(local_memory="68719476736">{2}</object>)",
        id, 1 << id, id == 2 ? R"(<info name="PCIBusID" value="0000:04:00.0"/>)" : "");
  xml.insert(xml.find("<object type=\"Package\""), nodes);
  must(write_file(node.root() + "/topology.xml", xml));
}

TEST_CASE_FIXTURE(Enforcing, "a memory pin keeps the NUMA nodes of the container's GPU memory") {
  add_gpu_memory(node);
  launch_with_nri();
  const ScriptedNode::Container known = node.run({.name = "known", .milli = 2000, .gpus = {0}});
  CHECK(known.first.mems.str() == "0,2");
  CHECK(known.env.at("BERTH_MEMS") == "0");
  CHECK(node.run({.name = "unknown", .milli = 2000, .gpus = {2}}).first.mems.str() == "1,3");
  CHECK(node.run({.name = "any", .milli = 2000, .env = {"NVIDIA_VISIBLE_DEVICES=all"}})
            .first.mems.str() == "0,2-3");
  CHECK(node.run({.name = "none", .milli = 2000}).first.mems.str() == "0");
  settle();
  kill();
  must(remove_file(ledger_path(node.state_dir())));
  launch_with_nri();
  settle();
  CHECK(node.get("known").updates == 0);
  CHECK(berth(Words{"check", "--socket=/nonexistent"} + node.flags()).status == 0);
}

}  // namespace
}  // namespace berth::test
