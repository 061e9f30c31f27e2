// The checks of the kubelet's own state: its checkpoints, its config and its pools. Each situation
// is also judged in a snapshot.

#include "agent/reconcile/change_tracker.h"
#include "providers/kubelet/settings.h"
#include "tests/support/agent.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

// A static kubelet that reserves core 0, with one pinned pod.
struct StaticKubelet : Scene {
  StaticKubelet() {
    configure("");
    kubelet.allocatable->holdings.cpus -= cpus("0,16");
    kubelet.state.cpu_checkpoint = {.policy = "static", .shared_pool = topology.online};
    pin("db", "1,17");
  }

  void configure(const std::string& more) {
    KubeletSettings& own = kubelet.state.settings = {};
    must(merge_kubelet_config("", "{cpuManagerPolicy: static, reservedSystemCPUs: '0,16'}", own));
    must(merge_kubelet_config("", more, own));
    fill_in_defaults(own);
  }
  void pin(const std::string& name, const std::string& list) {
    add(name, list);
    checkpoint().entries["uid-" + name]["main"] = cpus(list);
    checkpoint().shared_pool -= cpus(list);
  }
  CpuCheckpoint& checkpoint() { return *kubelet.state.cpu_checkpoint; }
  // What the one finding says is wrong.
  std::string restart_problem() {
    REQUIRE(lasting_and_in_snapshot() == "kubelet_restart_fails warning");
    return message().substr(message().find("because of ") + 11);
  }
};

TEST_CASE_FIXTURE(StaticKubelet, "a CPU checkpoint that the kubelet would refuse is found") {
  CHECK(lasting_and_in_snapshot() == "");
  const std::string file = "its checkpoint cpu_manager_state: ";
  SUBCASE("it has lost CPUs") {
    checkpoint().shared_pool -= cpus("10-11");
    CHECK(findings() == "");  // The kubelet makes two writes for each pod.
    CHECK(restart_problem() == file +
                                   "it has lost CPUs 10-11, which neither the shared pool nor a "
                                   "pod has, and no pod can get.");
    checkpoint().pod_entries["uid-other"] = cpus("10-11");
    CHECK(lasting_and_in_snapshot() == "");
  }
  SUBCASE("a CPU is both shared and exclusive") {
    checkpoint().shared_pool |= cpus("17");
    CHECK(restart_problem() == file + "it has CPU 17 both in the shared pool and in a pod.");
  }
  SUBCASE("two pods have one CPU, which an init container may share with its own pod") {
    checkpoint().entries["uid-db"]["setup"] = cpus("1");
    CHECK(lasting_and_in_snapshot() == "");
    checkpoint().entries["uid-gone"]["main"] = cpus("1");
    CHECK(has(restart_problem(), "it gives CPU 1 to two pods"));
  }
  SUBCASE("the machine has lost CPUs") {
    checkpoint().shared_pool |= cpus("32-33");
    CHECK(restart_problem() == file + "it has CPUs 32-33, offline or absent here.");
  }
  SUBCASE("the config has another policy, also by leaving it out") {
    configure("{cpuManagerPolicy: null}");
    CHECK(restart_problem() == file + "it names the policy static, and the config has none.");
    kubelet.state.settings = {};
    CHECK(lasting_and_in_snapshot() == "");
  }
  SUBCASE("strict-cpu-reservation is switched on, or off") {
    configure("{cpuManagerPolicyOptions: {strict-cpu-reservation: 'true'}}");
    CHECK(
        has(restart_problem(), "has the reserved CPUs 0,16, which strict-cpu-reservation forbids"));
    checkpoint().shared_pool -= cpus("0,16");
    CHECK(lasting_and_in_snapshot() == "");
    configure("");
    CHECK(restart_problem() == file + "its shared pool lacks the reserved CPUs 0,16.");
    kubelet.state.settings = {};
    CHECK(lasting_and_in_snapshot() == "");
  }
  SUBCASE("a larger amount is to be reserved") {
    configure("{reservedSystemCPUs: null, kubeReserved: {cpu: '2'}}");
    CHECK(lasting_and_in_snapshot() == "");
    kubelet.state.edited_settings = kubelet.state.settings;
    kubelet.state.edited_settings->kube_reserved = PolicyOptions{{"cpu", "4"}};
    CHECK(restart_problem() == file + "its shared pool lacks the reserved CPUs 1,17.");
  }
  SUBCASE("it is not JSON") {
    kubelet.state.cpu_checkpoint.reset();
    kubelet.state.malformed_files[kCpuCheckpointName] = "it ends early";
    CHECK(restart_problem() == file + "it cannot be parsed (it ends early).");
  }
  SUBCASE("without the checkpoint, the result is unknown") {
    kubelet.state.cpu_checkpoint.reset();
    CHECK(lasting() == "");
    CHECK(std::ranges::count(view().unknown_checks,
                             UnknownCheck{"kubelet_restart_fails", "cpu_manager_state"}) == 1);
  }
}

TEST_CASE_FIXTURE(StaticKubelet,
                  "a memory checkpoint or config that the kubelet would refuse is found") {
  const std::string config =
      "{memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}], ";
  configure(config + "systemReserved: {memory: 924Mi}}");
  MemoryCheckpoint& memory = kubelet.state.memory_checkpoint.emplace();
  memory.policy = "Static";
  for (int node = 0; node < kMachine.nodes(); ++node)
    memory.totals[node]["memory"] = {demo::Machine::kNodeMemory, node == 0 ? kGiB : 0};
  CHECK(lasting_and_in_snapshot() == "");
  SUBCASE("a total") {
    memory.totals[1]["memory"].total += 4096;
    CHECK(has(restart_problem(),
              "memory_manager_state: it records 4Ki more memory on NUMA node 1 than"));
  }
  SUBCASE("a pool of hugepages") {
    memory.totals[2]["hugepages-1Gi"].total = 2 * kGiB;
    CHECK(has(restart_problem(), "it records 2Gi more hugepages-1Gi on NUMA node 2"));
  }
  SUBCASE("a NUMA node") {
    memory.totals.erase(3);
    CHECK(has(restart_problem(), "it lacks NUMA node 3"));
  }
  SUBCASE("a reservation") {
    memory.totals[0]["memory"].system_reserved = 2 * kGiB;
    CHECK(has(restart_problem(),
              "it reserves 2Gi of memory on NUMA node 0, and the config's reservedMemory has 1Gi"));
  }
  SUBCASE("the policy") {
    configure("");
    CHECK(has(restart_problem(), "it names the policy Static, and the config has None"));
  }
  SUBCASE("a config whose amounts do not add up") {
    configure(config + "systemReserved: {memory: 924Mi}, evictionHard: {nodefs.available: 5%}}");
    CHECK(has(restart_problem(),
              "its config: the Static memory policy has 1Gi of reservedMemory, which must equal "
              "the 924Mi"));
    configure(config +
              "systemReserved: {memory: 924Mi}, evictionHard: {nodefs.available: 5%}, "
              "mergeDefaultEvictionSettings: true}");
    CHECK(lasting_and_in_snapshot() == "");
  }
}

TEST_CASE_FIXTURE(StaticKubelet, "a config that the kubelet would refuse is found") {
  for (const auto& [config, problem] : std::vector<std::pair<std::string, std::string>>{
           {"{reservedSystemCPUs: null}", "must reserve some CPUs"},
           {"{cpuManagerPolicyOptions: {align-by-socket: 'true'}}", "needs the feature gate"},
           {"{cpuManagerPolicyOptions: {full-pcpu-only: 'true'}}", "no policy option"},
           {"{topologyManagerPolicy: single-numa}", "no topology policy 'single-numa'"},
           {"{topologyManagerPolicy: restricted, topologyManagerScope: Pod}", "no topology scope"},
           {"{memoryManagerPolicy: static}", "no memory policy"},
           {"{systemReserved: {memory: 2Ti}}", "more than the machine has"}}) {
    configure(config);
    CHECK_MESSAGE(has(restart_problem(), problem), config);
  }
  configure("{cpuManagerPolicyOptions: {an-option-of-the-future: 'true'}}");
  CHECK(lasting_and_in_snapshot() == "");
}

TEST_CASE_FIXTURE(StaticKubelet, "a finding clears while another check of its kind is unknown") {
  kubelet.state.cpu_checkpoint.reset();
  ChangeTracker history;
  const auto events = [&] {
    lasting();
    std::string text;
    for (const ViewChange& event : history.changes_in(std::make_shared<NodeView>(view())))
      text += event.severity ? event.type : "";
    return text;
  };
  configure("{memoryManagerPolicy: static}");
  CHECK(events() == "raised");
  CHECK(events() == "");
  configure("");
  CHECK(events() == "cleared");
}

TEST_CASE_FIXTURE(StaticKubelet, "reserved_cpu_held") {
  pin("player", "0,16");
  CHECK(lasting_and_in_snapshot() ==
        "kubelet_restart_fails warning; reserved_cpu_held warning player");
  CHECK(has(view().findings[1].message, "the reserved CPUs 0,16"));
}

TEST_CASE_FIXTURE(StaticKubelet,
                  "an empty shared pool is named as the cause, and no restart is advised") {
  configure("{cpuManagerPolicyOptions: {strict-cpu-reservation: 'true'}}");
  checkpoint().shared_pool -= cpus("0,16");
  pin("rest", checkpoint().shared_pool.str());
  kubelet.allocatable->holdings.devices.clear();
  add("web");
  kernel.cgroups["web"].cpus = topology.online;
  CHECK(lasting_and_in_snapshot() ==
        "shared_pool_empty error; cpu_intruder warning web; kubelet_restart_fails warning");
  CHECK(has(view().findings[1].message, "because the shared pool is empty"));
  CHECK(view().findings[1].remedy == view().findings[0].remedy);
  kubelet.state.cpu_checkpoint.reset();
  CHECK(lasting_and_in_snapshot() == "shared_pool_empty error; cpu_intruder warning web");
}

TEST_CASE_FIXTURE(StaticKubelet, "an old kubelet's listing of the shared pool is no allocation") {
  for (const char* name : {"web", "cache"}) add(name, checkpoint().shared_pool.str());
  CHECK(lasting_and_in_snapshot() == "");
  CHECK(find_listed(view(), "ns", "web")->exclusive_cpus().empty());
  kubelet.state.cpu_checkpoint.reset();
  CHECK(lasting_and_in_snapshot() == "");
  SUBCASE("an init container holds a CPU") {
    for (const char* name : {"web", "cache"}) pod(name).containers[0].holdings.cpus -= cpus("5");
  }
  SUBCASE("the reserved CPUs are unknown") {
    kubelet.state.settings = {};
    kubelet.allocatable->holdings.cpus = {};
  }
  CHECK(lasting_and_in_snapshot() == "");
  add("twin", "1,17");
  CHECK(lasting_and_in_snapshot() == "cpu_conflict error db; cpu_conflict error twin");
}

TEST_CASE_FIXTURE(StaticKubelet, "CRI-O's shared CPUs are no drift, and any others are") {
  kernel.cgroups["db"].cpus = cpus("0-1,16-17");
  CHECK(lasting_and_in_snapshot() == "cpuset_drift error db");
  AnnotationFacts& facts = runtime_pod("db").annotation_facts;
  facts.see_annotation("cpu-shared.crio.io/other", "enable");
  facts.see_annotation("cpu-shared.crio.io/main", "disable");
  CHECK(lasting_and_in_snapshot() == "cpuset_drift error db");
  facts.see_annotation("cpu-shared.crio.io/main", "enable");
  CHECK(lasting_and_in_snapshot() == "");
  for (const char* list : {"0-31", "0,16", "0-2,16-17"}) {
    kernel.cgroups["db"].cpus = cpus(list);
    CHECK_MESSAGE(lasting_and_in_snapshot() == "cpuset_drift error db", list);
  }
}

TEST_CASE_FIXTURE(Scene, "a conflict among many pods names a few of them") {
  for (int i = 10; i < 60; ++i) add("p" + std::to_string(i), "1,17");
  read();
  REQUIRE(view().findings.size() == 50);
  CHECK(view().findings.back().message ==
        "The kubelet has also given its CPUs 1,17 to ns/p10/main, ns/p11/main, ns/p12/main, "
        "ns/p13/main and others.");
}

TEST_CASE_FIXTURE(Scene, "a silence ends by itself, and a severity can be set") {
  add("a", "1");
  settings.report.severities = {{"split_core", Severity::kError}};
  settings.report.silences = {{.kind = "split_core", .reason = "a trial", .ends_at = now + 1min}};
  reconciler.step(settings, now);
  CHECK(findings(59s) == "");
  CHECK(view().silences.at(0).reason == "a trial");
  reconciler.step(Tick(), now += 1s);
  CHECK(view().silences.empty());
  CHECK(view().findings.at(0).severity == Severity::kError);
}

}  // namespace
}  // namespace berth::test
