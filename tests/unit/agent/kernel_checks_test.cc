// The checks that hold the kubelet's word against the kernel and the drivers.

#include "tests/support/scene.h"

namespace berth::test {
namespace {

TEST_CASE_FIXTURE(Scene, "cpuset_drift and mems_drift") {
  add("a", "0,16").memory = {{"memory", kGiB, {0}}};
  add("shared");
  kernel.cgroups["shared"] = {.cpus = cpus("5"), .mems = NodeSet{3}};
  CHECK(lasting() == "");

  kernel.cgroups["a"] = {.cpus = cpus("0-1,16"), .mems = NodeSet{0, 1}};
  CHECK(findings() == "");
  CHECK(reconciler.confirmation_due(Source::kKernel) == now + 3s);
  SUBCASE("when it lasts") {
    CHECK(findings(3s) == "cpuset_drift error a; mems_drift error a");
    CHECK(message() == "The kubelet gave it CPUs 0,16, but its cgroup has CPUs 0-1,16.");
    kernel.cgroups["a"] = {.cpus = cpus("0,16"), .mems = NodeSet{0}};
    CHECK(findings() == "");
  }
  SUBCASE("not until every source has had a second look") {
    for (const Source source : {Source::kKernel, Source::kKubelet}) {
      Scene copy = *this;
      copy.silent = {source};
      CHECK(copy.findings(30s) == "");
    }
  }
  SUBCASE("not against the cgroup of its predecessor") {
    kubelet.state.cpu_checkpoint = {.entries = {{"uid-a", {{"main", cpus("0-1,16")}}},
                                                {"successor", {{"main", cpus("0,16")}}}}};
    CHECK(lasting() == "");
  }
  SUBCASE("a pod-level allocation is a bound") {
    pod("a").containers[0].holdings = {};
    pod("a").pod_level.cpus = cpus("0-2,16-18");
    CHECK(lasting() == "");
    kernel.cgroups["a"].cpus = cpus("0-3");
    CHECK(lasting() == "cpuset_drift error a");
  }
  SUBCASE("not when the cgroup cannot be read") {
    kernel.cgroups["a"] = {};
    CHECK(lasting() == "cgroup_missing info a");
  }
  SUBCASE("not when the container has exited") {
    runtime_pod("a").containers[0].state = ContainerState::kExited;
    CHECK(lasting() == "");
  }
  SUBCASE("a namesake starts afresh") {
    runtime_pod("a").ref.uid = "another";
    CHECK(findings(3s) == "");
  }
}

TEST_CASE_FIXTURE(Scene, "cpu_intruder") {
  add("a", "0,16");
  SUBCASE("a shared container, once the kubelet has had time to move it") {
    add("shared");
    kernel.cgroups["shared"].cpus = topology.online;
    read();
    CHECK(findings(19s) == "");
    CHECK(findings(1s) == "cpu_intruder warning shared");
    CHECK(message() == "Its cgroup allows CPUs 0,16, exclusive to ns/a/main.");
  }
  SUBCASE("not while the owner has yet to start") {
    add("shared");
    kernel.cgroups["shared"].cpus = topology.online;
    runtime_pod("a").containers.clear();
    CHECK(lasting() == "");
  }
  SUBCASE("never a stream of pods that are each cleared in time") {
    kubelet.allocatable->holdings.devices.clear();  // The stream would strand GPUs.
    add("shared");
    kernel.cgroups["shared"].cpus = cpus("1-15,17-31");
    for (int round = 1; round < 12; ++round) {
      const CpuSet core{round, round + 16};
      add("job" + std::to_string(round), core.str());
      read();
      CHECK(findings(9s) == "");
      *kernel.cgroups["shared"].cpus -= core;
    }
  }
  SUBCASE("an init container may use its own pod's CPUs only") {
    runtime_pod("a").containers.push_back(
        {.id = "init", .name = "setup", .state = ContainerState::kRunning});
    kernel.cgroups["init"].cpus = cpus("0,16");
    CHECK(lasting() == "");
    add("b", "1,17");
    kernel.cgroups["init"].cpus = cpus("0-1");
    CHECK(lasting() == "cpu_intruder warning a");
  }
  SUBCASE("a listed container of the same pod may not") {
    pod("a").containers.push_back({.name = "sidecar"});
    runtime_pod("a").containers.push_back(
        {.id = "side", .name = "sidecar", .state = ContainerState::kRunning});
    kernel.cgroups["side"].cpus = cpus("0-3");
    CHECK(lasting() == "cpu_intruder warning a");
  }
  SUBCASE("a pod that only the runtime knows") {
    add("stray");
    kubelet.pods.pop_back();
    kernel.cgroups["stray"].cpus = topology.online;
    CHECK(lasting() == "cpu_intruder warning stray");
  }
}

TEST_CASE_FIXTURE(Scene, "remote_memory") {
  add("a", "0,16");
  add("unpinned");
  usage.containers["unpinned"].anonymous = {{3, kGiB}};
  const auto with = [&](std::uint64_t local, std::uint64_t remote) {
    usage.containers["a"] = {.anonymous = {{0, local}, {2, remote}}, .file = {{3, 100 * kGiB}}};
    return lasting();
  };
  CHECK(with(3 * kGiB, kGiB) == "");
  CHECK(with(kKiB, kMiB) == "");
  CHECK(with(kGiB, kGiB) == "remote_memory warning a");
  const std::uint64_t revision = view().revision;
  CHECK(with(kGiB, kGiB + kMiB) == "remote_memory warning a");
  CHECK(view().revision == revision);
  topology.nodes[0].memory["memory"] = 0;
  CHECK(with(0, kGiB) == "");
}

TEST_CASE_FIXTURE(Scene, "pcie_link_degraded") {
  add("a").devices = {gpu(0)};
  pci.links[gpu(1).id] = {.width = 1, .device_max_width = 16, .slot_max_width = 16};
  pci.links[gpu(0).id] = {.width = 8, .device_max_width = 16, .slot_max_width = 8};
  CHECK(lasting() == "");
  pci.links[gpu(0).id].width = 4;
  CHECK(lasting() == "pcie_link_degraded warning a");
  CHECK(message() ==
        "The link of its gpu 0000:04:00.0 is x4, though the device and its slot allow x8.");
}

TEST_CASE_FIXTURE(Scene, "irq_on_exclusive_cpu") {
  add("a", "0,16").devices = {nic(0)};
  pci.interrupts = {{40, nic(0).id, {0}}, {41, nic(1).id, {1}}};
  CHECK(lasting() == "");
  pci.interrupts[1].cpus = {16};
  const RuntimeReading known = std::exchange(runtime, {});
  CHECK(lasting() == "irq_on_exclusive_cpu info a");
  runtime = known;
  CHECK(findings() == "irq_on_exclusive_cpu info a");
  CHECK(message() == "Interrupts of other devices land on its CPU 16: 0001:03:00.1 (IRQ 41).");
}

TEST_CASE_FIXTURE(Scene, "gpu_unassigned_use") {
  Holdings& held = add("a");
  held.devices = {gpu(0)};
  nvml.processes = {{gpu(0).id, 10, "a"}, {gpu(1).id, 11, ""}};
  CHECK(lasting() == "");
  nvml.processes.push_back({gpu(1).id, 12, "a"});
  read();
  CHECK(findings(59s) == "");
  CHECK(findings(1s) == "gpu_unassigned_use warning a");
  SUBCASE("not in an exempt namespace") {
    settings.report.gpu_exempt_namespaces = {Pattern::compile("n.").value()};
    reconciler.step(settings, now);
  }
  SUBCASE("not if it holds a slice that could be of that GPU") {
    held.devices.push_back({"nvidia.com/mig-1g.5gb", "MIG-77", {}});
  }
  CHECK(findings() == "");
}

TEST_CASE_FIXTURE(Scene, "cpu_noise: the remedy for a quota depends on who pinned the container") {
  add("by-kubelet", "1,17");
  add("by-berth");
  Readings all = readings();
  all.placement = std::make_shared<const PlacementReading>(PlacementReading{
      .mode = Mode::kEnforce,
      .placements = {{.allocation = {.owner = {.pod = {"ns", "by-berth"}, .name = "main"},
                                     .cpus = cpus("2,18")}}}});
  NoiseReading noise{.has_waits = true};
  for (const auto& [key, list] :
       {std::pair("ns/by-kubelet/main", "1,17"), {"ns/by-berth/main", "2,18"}})
    noise.containers[key] = {
        .cpus = cpus(list), .seconds = 20, .waited_seconds = 10, .cause = NoiseCause::kQuota};
  all.noise = std::make_shared<const NoiseReading>(noise);

  std::map<std::string, std::string> remedies;
  const NodeState state = reconcile_once(all, settings.report, now);
  for (const Finding& finding : state.view->findings) {
    if (finding.kind == "cpu_noise") remedies[finding.subject.pod.name] = finding.remedy;
  }
  CHECK(remedies["by-kubelet"].starts_with("Use kubelet 1.33"));
  CHECK(remedies["by-berth"].starts_with("Berth lifts the quota"));
}

}  // namespace
}  // namespace berth::test
