// The checks that need only the kubelet and the topology.

#include "tests/support/scene.h"

namespace berth::test {
namespace {

MemoryBlock memory(std::uint64_t gib, NodeSet nodes) {
  return {.type = "memory", .bytes = gib * kGiB, .nodes = std::move(nodes)};
}

TEST_CASE_FIXTURE(Scene, "numa_misaligned: devices") {
  Holdings& held = add("a", "0,16");
  held.devices = {gpu(0)};
  CHECK(findings() == "");
  held.devices = {gpu(1)};
  CHECK(findings() == "numa_misaligned info a");
  held.devices = {gpu(0), gpu(2)};
  CHECK(findings() == "numa_misaligned warning a");
  CHECK(
      message() ==
      "It has CPUs 0,16 on NUMA node 0, but example.com/gpu 0002:04:00.0 is on NUMA node 2 (across "
      "sockets).");
  held.devices = {{"r/both", "x", {0, 3}}, {"r/none", "y", {}}};
  CHECK(findings() == "");
  held.devices = {};
  held.claims = {{.claim = "c",
                  .driver = "d",
                  .cdi_names = {"vendor.com/gpu=" + gpu(0).id, "vendor.com/gpu=" + gpu(3).id}}};
  CHECK(findings() == "numa_misaligned warning a");
  held.cpus = {};
  CHECK(findings() == "");
}

TEST_CASE_FIXTURE(Scene, "numa_misaligned: memory") {
  Holdings& held = add("a", "0,16");
  const auto with = [&](const MemoryBlock& block) {
    held.memory = {block};
    return findings();
  };
  CHECK(with(memory(1, {0})) == "");
  CHECK(with(memory(1, {0, 1})) == "numa_misaligned info a");
  CHECK(with(memory(1, {2})) == "numa_misaligned warning a");
  CHECK(with(memory(150, {0, 1})) == "");
  CHECK(with(memory(150, {0, 1, 2})) == "numa_misaligned warning a");
  CHECK(with(memory(150, {2, 3})) == "numa_misaligned warning a");
  topology.nodes.push_back({.id = 9, .nearby_cpus = topology.nodes[0].cpus});
  CHECK(with(memory(1, {9})) == "");
}

TEST_CASE_FIXTURE(Scene, "numa_misaligned: span") {
  Holdings& held = add("a", "0,4,16,20");
  CHECK(findings() == "numa_misaligned info a");
  SUBCASE("across sockets") {
    held.cpus = cpus("0,8,16,24");
    CHECK(findings() == "numa_misaligned warning a");
    kubelet.state.settings.cpu_options = PolicyOptions{{"align-by-socket", "true"}};
    CHECK(findings() == "numa_misaligned warning a");
    kubelet.state.settings.cpu_options = PolicyOptions{{"distribute-cpus-across-numa", "true"}};
    held.cpus = cpus("0-2,8,16-18,24");
    kernel.cgroups.clear();
    CHECK(findings() == "numa_misaligned warning a");
    held.cpus = cpus("0,8,16,24");
  }
  SUBCASE("the size of its pod does, under pod scope") {
    pod("a").containers.push_back({.name = "other", .holdings = {.cpus = cpus("1-3,17-19")}});
    CHECK(findings() == "numa_misaligned info a");
    kubelet.state.settings.topology_scope = "pod";
  }
  SUBCASE("its size explains it") { held.cpus = cpus("0-4,16-20"); }
  SUBCASE("its devices do") { held.devices = {gpu(0), gpu(1)}; }
  SUBCASE("its memory does") { held.memory = {memory(150, {0, 1})}; }
  SUBCASE("an option does") {
    kubelet.state.settings.cpu_options = PolicyOptions{{"align-by-socket", "true"}};
  }
  SUBCASE("the reserved CPUs on its device's node do") {
    held.cpus = cpus("1-4,17-20");
    held.devices = {gpu(0)};
    kubelet.allocatable->holdings.cpus -= cpus("0,16");
  }
  CHECK(findings() == "");
}

TEST_CASE_FIXTURE(Scene, "a pod-level allocation is judged whole, and counted once") {
  add("a", "0,16").memory = {memory(1, {0})};
  pod("a").pod_level = {.cpus = cpus("0-1,16-17"), .memory = {memory(4, {0})}};
  CHECK(findings() == "");
  CHECK(view().resources[0] == NumaResource{0, "cpu", 8, 8, 4});
  CHECK(view().resources[1].assigned == 4 * kGiB);
  pod("a").containers.push_back({.name = "other", .holdings = {.devices = {gpu(2)}}});
  CHECK(findings() == "numa_misaligned warning a");
  pod("a").pod_level.cpus |= cpus("8,24");
  pod("a").containers[0].holdings.devices = {gpu(0)};
  CHECK(findings() == "");
  pod("a").containers[1].holdings.cpus = cpus("1,17");
  CHECK(findings() == "numa_misaligned warning a");
}

TEST_CASE_FIXTURE(Scene, "split_core") {
  add("a", "0-1,16");
  CHECK(findings() == "split_core info a");
  CHECK(message() == "It has CPU 1 but not the sibling CPU 17.");
  SUBCASE("another container of its pod has the sibling") {
    pod("a").containers.push_back({.name = "other", .holdings = {.cpus = {17}}});
    CHECK(findings() == "split_core info a; split_core info a");
  }
  SUBCASE("another pod has it") {
    add("b", "17");
    CHECK(findings() == "split_core warning a; split_core warning b");
  }
  SUBCASE("another pod's init container has it") {
    add("b", "2,18");
    kubelet.state.cpu_checkpoint = {.entries = {{"uid-b", {{"setup", cpus("2,17-18")}}}}};
    CHECK(findings() == "split_core warning a");
  }
  SUBCASE("whole cores were promised") {
    kubelet.state.settings.cpu_options = PolicyOptions{{"full-pcpus-only", "true"}};
    CHECK(findings() == "split_core warning a");
  }
  SUBCASE("the sibling is offline") {
    topology.cores[1] = {1};
    CHECK(findings() == "");
  }
}

TEST_CASE_FIXTURE(Scene, "cpu_conflict") {
  add("a", "0,16");
  add("b", "0,16");
  SUBCASE("both run") { CHECK(findings() == "cpu_conflict error a; cpu_conflict error b"); }
  SUBCASE("nothing tells whether they run") {
    silent = {Source::kRuntime};
    CHECK(findings() == "cpu_conflict warning a; cpu_conflict warning b");
  }
  SUBCASE("one has finished") {
    runtime_pod("a").ready = false;
    runtime_pod("a").containers[0].state = ContainerState::kExited;
    CHECK(lasting() == "");
  }
  SUBCASE("one is only remembered from before a restart") {
    pod("a").unconfirmed = true;
    CHECK(findings() == "");
  }
}

TEST_CASE_FIXTURE(Scene, "cpu_unknown") {
  add("a", "0,16,99").impossible_cpus = {-1};
  kernel.cgroups["a"].cpus = cpus("0,16");
  CHECK(lasting() == "cpu_unknown error a");
  CHECK(message() == "The kubelet has given it CPU 99 (absent), CPU -1 (absent).");
  remove("a");
  topology.online -= {31};
  topology.offline = {31};
  CHECK(findings() == "cpu_unknown error");
  CHECK(message() == "The kubelet offers CPU 31 (offline).");
}

TEST_CASE_FIXTURE(Scene, "device_numa_mismatch") {
  DeviceRef& offered = kubelet.allocatable->holdings.devices[0];
  offered.plugin_nodes = {0, 1};
  CHECK(findings() == "");
  offered.plugin_nodes = {7};
  CHECK(findings() == "device_numa_mismatch warning");
  offered.plugin_nodes = {2};
  add("a").devices = {offered};
  CHECK(findings() == "device_numa_mismatch warning a");
  CHECK(message() ==
        "The plugin for example.com/gpu puts 0000:04:00.0 on NUMA node 2, though the hardware has "
        "it on "
        "NUMA node 0.");
}

TEST_CASE_FIXTURE(Scene, "device_numa_unknown: once for each resource of PCI devices") {
  std::vector<DeviceRef>& offered = kubelet.allocatable->holdings.devices;
  offered.push_back({"r/slots", "0", {}});
  CHECK(findings() == "");
  offered[1].plugin_nodes = offered[2].plugin_nodes = {};
  CHECK(findings() == "device_numa_unknown info");
  topology.nodes.resize(1);
  offered.resize(3);
  CHECK(findings() == "");
}

TEST_CASE_FIXTURE(Scene, "device_lost") {
  std::vector<DeviceRef>& offered = kubelet.allocatable->holdings.devices;
  add("a").devices = {gpu(0), {"example.com/gpu", "never-allocatable", {}}};
  CHECK(lasting() == "");
  SUBCASE("one device, for 60 s") {
    std::erase(offered, gpu(0));
    read();
    CHECK(findings(59s) == "");
    CHECK(findings(1s) == "device_lost error a");
    offered.push_back(gpu(0));
    CHECK(findings() == "");
  }
  SUBCASE("a return starts the time again") {
    for (int round = 0; round < 3; ++round) {
      std::erase(offered, gpu(0));
      read();
      CHECK(findings(50s) == "");
      offered.push_back(gpu(0));
      read();
    }
  }
  SUBCASE("a whole resource, for 5 minutes") {
    add("b").devices = {gpu(1)};
    read();
    std::erase_if(offered,
                  [](const DeviceRef& device) { return device.resource == "example.com/gpu"; });
    read();
    CHECK(findings(299s) == "");
    CHECK(findings(1s) == "device_lost warning");
  }
  SUBCASE("a kubelet that does not say what is allocatable") {
    kubelet.allocatable.reset();
    CHECK(lasting() == "");
  }
}

TEST_CASE_FIXTURE(Scene, "gpu_nic_distant") {
  Holdings& held = add("a");
  held.devices = {gpu(0), nic(0)};
  CHECK(findings() == "");
  held.devices = {gpu(0), gpu(1), nic(0)};
  CHECK(findings() == "");
  held.devices = {gpu(0), gpu(1), nic(0, 0), nic(0, 1)};
  CHECK(findings() == "gpu_nic_distant info a");
  held.devices = {gpu(0), nic(1)};
  CHECK(findings() == "gpu_nic_distant info a");
  CHECK(message() ==
        "Its GPU and RDMA NIC talk across NUMA nodes (0000:04:00.0 > 0000:02:01.0 > 0000:01:00.0 > "
        "0000:00:01.0 > pci0000:00 > "
        "pci0001:00 > 0001:00:01.0 > 0001:01:00.0 > 0001:02:00.0 > 0001:03:00.1), while the free "
        "NIC 0000:03:00.1 would reach GPU "
        "0000:04:00.0 on one PCIe switch.");
  add("b").devices = {nic(0, 0), nic(0, 1)};
  CHECK(findings() == "");
}

}  // namespace
}  // namespace berth::test
