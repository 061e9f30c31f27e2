// The checks of devices and of the pods that hold GPUs. Each situation is also judged in a
// snapshot.

#include <fmt/format.h>

#include "tests/support/agent.h"
#include "tests/support/scene.h"

namespace berth::test {
namespace {

// NVIDIA's driver has named the GPUs.
struct GpuScene : Scene {
  GpuScene() {
    for (int node = 0; node < kMachine.nodes(); ++node)
      drivers.gpus.push_back({.pci_address = kMachine.gpu_address(node),
                              .vendor_id = kVendorNvidia,
                              .gpu = {.uuid = uuid(node), .health = Health::kHealthy}});
  }
  static std::string uuid(int node) { return demo::Machine::gpu_uuid(node); }
  static DeviceRef nvidia(int node, const std::string& share = "") {
    return {.resource = "nvidia.com/gpu", .id = uuid(node) + share, .plugin_nodes = {node}};
  }
};

TEST_CASE_FIXTURE(GpuScene, "device_conflict") {
  add("slice-a").devices = {nvidia(1, "::0")};
  add("slice-b").devices = {nvidia(1, "::1")};
  add("alpha").devices = {nvidia(0)};
  CHECK(lasting_and_in_snapshot() == "");
  SUBCASE("one id") {
    add("beta").devices = {nvidia(0)};
    CHECK(lasting_and_in_snapshot() == "device_conflict error alpha; device_conflict error beta");
    CHECK(message() == "It holds nvidia.com/gpu " + uuid(0) + ", and so does ns/beta/main.");
    runtime_pod("beta") = {
        .ref = runtime_pod("beta").ref,
        .sandbox_id = "beta",
        .containers = {{.id = "beta", .name = "main", .state = ContainerState::kExited}}};
    CHECK(lasting_and_in_snapshot() == "");
  }
  SUBCASE("one device under two resources") {
    add("beta").devices = {gpu(0)};
    CHECK(lasting_and_in_snapshot() == "device_conflict error alpha; device_conflict error beta");
    CHECK(has(message(), ", as example.com/gpu."));
  }
  SUBCASE("a NIC's function") {
    add("x").devices = add("y").devices = {nic(2)};
    CHECK(lasting_and_in_snapshot() == "device_conflict error x; device_conflict error y");
  }
}

TEST_CASE_FIXTURE(GpuScene, "gpu_unhealthy") {
  drivers.gpus[1].gpu = {
      .uuid = uuid(1), .health = Health::kUnhealthy, .health_reason = "2 fatal PCIe errors"};
  CHECK(lasting_and_in_snapshot() == "gpu_unhealthy warning");
  CHECK(has(message(), "still offers GPU " + kMachine.gpu_address(1)));
  std::erase(kubelet.allocatable->holdings.devices, gpu(1));
  CHECK(lasting_and_in_snapshot() == "");
  add("trainer").devices = {nvidia(1, "::3")};
  CHECK(lasting_and_in_snapshot() == "gpu_unhealthy error trainer");
  CHECK(has(message(), "which is unhealthy: 2 fatal PCIe errors."));
}

TEST_CASE_FIXTURE(GpuScene, "no_healthy_devices") {
  kubelet.state.device_checkpoint = {.resources = {"example.com/gpu", "example.com/rdma"}};
  CHECK(lasting_and_in_snapshot() == "");
  std::erase_if(kubelet.allocatable->holdings.devices,
                [](const DeviceRef& device) { return device.resource == "example.com/rdma"; });
  CHECK(findings() == "");
  CHECK(lasting_and_in_snapshot() == "no_healthy_devices warning");
  CHECK(has(message(), "example.com/rdma"));
  SUBCASE("not while the kubelet settles") {
    kubelet.settling = true;
    CHECK(lasting() == "");
  }
  SUBCASE("not for Berth's own CPU tokens") {
    settings.report.cpu_resource = "example.com/rdma";
    reconciler.step(settings, now);
    CHECK(lasting() == "");
  }
}

TEST_CASE_FIXTURE(GpuScene, "gpu_remote_memory") {
  add("infer").devices = {gpu(2)};
  Usage& used = usage.containers["infer"];
  used.anonymous = {{2, 9 * kGiB}, {0, kGiB}};
  CHECK(lasting_and_in_snapshot() == "");
  used.anonymous = {{3, 4 * kGiB}};
  CHECK(lasting_and_in_snapshot() == "gpu_remote_memory info infer");
  used.anonymous = {{0, 3 * kGiB}, {2, kGiB}};
  CHECK(lasting_and_in_snapshot() == "gpu_remote_memory warning infer");
  CHECK(message() == "Its GPU is on NUMA node 2, but about 75% of its memory is far from there.");
  used.anonymous = {{0, kMiB}};
  CHECK(lasting_and_in_snapshot() == "");
  pod("infer").containers[0].holdings.devices = {nic(2)};
  used.anonymous = {{0, kGiB}};
  CHECK(lasting_and_in_snapshot() == "");
}

TEST_CASE_FIXTURE(GpuScene,
                  "a GPU's own memory is near only for the container that holds the GPU") {
  topology.nodes.push_back({.id = 4,
                            .nearby_cpus = topology.nodes[0].cpus,
                            .memory = {{"memory", 96 * kGiB}},
                            .gpu_address = kMachine.gpu_address(0)});
  Holdings& held = add("indexer", "0,16");
  usage.containers["indexer"].anonymous = {{0, kGiB}, {4, 3 * kGiB}};
  CHECK(lasting() == "remote_memory warning indexer");
  CHECK(has(message(), "It takes memory on NUMA node 4 from a GPU that it does not hold."));
  held.devices = {gpu(0)};
  CHECK(lasting() == "");
}

TEST_CASE_FIXTURE(GpuScene, "gpu_throttled") {
  add("infer").devices = {gpu(2)};
  add("web");
  usage.containers["web"].throttling = {.periods = 1000, .throttled_periods = 900};
  for (const auto& [periods, throttled, expected] :
       {std::tuple(1000U, 50U, ""),
        {50U, 50U, ""},
        {1000U, 150U, "gpu_throttled info infer"},
        {1000U, 600U, "gpu_throttled warning infer"}}) {
    usage.containers["infer"].throttling = {.periods = periods, .throttled_periods = throttled};
    CHECK(lasting_and_in_snapshot() == std::string(expected));
  }
  CHECK(has(message(), "about 60% of the periods"));
  CHECK(has(view().findings[0].remedy, "its CPU limit"));
  // On exclusive CPUs, a new kubelet is not enough.
  remove("infer");
  add("infer", "8,24").devices = {gpu(2)};
  usage.containers["infer"].throttling = {.periods = 1000, .throttled_periods = 990};
  CHECK(lasting_and_in_snapshot() == "gpu_throttled warning infer");
  CHECK(has(view().findings[0].remedy, "crun"));
}

TEST_CASE_FIXTURE(GpuScene, "gpus_across_sockets") {
  add("pair").devices = {gpu(0), gpu(2)};
  CHECK(lasting_and_in_snapshot() == "gpus_across_sockets warning pair");
  CHECK(has(message(), "socket 0 has room for them all: GPU " + kMachine.gpu_address(1)));
  add("other").devices = {gpu(1)};
  CHECK(has(lasting_and_in_snapshot(), "gpus_across_sockets"));
  add("last").devices = {gpu(3)};
  CHECK(lasting_and_in_snapshot() == "");
}

TEST_CASE_FIXTURE(GpuScene, "gpu_cpuset_distant") {
  add("trainer").devices = {gpu(2)};
  for (const auto& [list, mems, expected] : {std::tuple("0-31", "0-3", ""),
                                             {"8-9", "2", ""},
                                             {"12-13", "0-3", "gpu_cpuset_distant info trainer"},
                                             {"0-31", "0", "gpu_cpuset_distant warning trainer"},
                                             {"2-3", "0", "gpu_cpuset_distant warning trainer"}}) {
    kernel.cgroups["trainer"] = {.cpus = cpus(list), .mems = must(NodeSet::parse(mems))};
    CHECK_MESSAGE(lasting_and_in_snapshot() == std::string(expected), list);
  }
  CHECK(message() == fmt::format("Its cpuset allows CPUs only on NUMA node 0, but its GPU {} is on "
                                 "NUMA node 2 (across sockets).",
                                 kMachine.gpu_address(2)));
}

TEST_CASE_FIXTURE(GpuScene, "gpu_stranded") {
  Holdings& held = add("hog", "4-6,20-22");
  CHECK(lasting_and_in_snapshot() == "");
  SUBCASE("by CPUs") {
    add("rest", "7,23");
    CHECK(lasting_and_in_snapshot() == "gpu_stranded info");
    CHECK(has(message(), kMachine.gpu_address(1) + " is stranded: NUMA node 1 has no CPUs left"));
    kubelet.state.settings.topology_policy = "single-numa-node";
    CHECK(lasting_and_in_snapshot() == "gpu_stranded warning");
    // When Berth pins, the kubelet learns of the shortage only through CPU tokens.
    kubelet.state.settings.cpu_policy = "none";
    CHECK(lasting() == "gpu_stranded info");
    settings.report.cpu_resource = "berth.dev/cpu";
    reconciler.step(settings, now);
    CHECK(lasting() == "gpu_stranded warning");
    held.devices = {gpu(1)};
    CHECK(lasting_and_in_snapshot() == "");
  }
  SUBCASE("by memory") {
    held.memory = {{"memory", (100 * kGiB) - kMiB, {1}}};
    CHECK(lasting_and_in_snapshot() == "gpu_stranded info");
    CHECK(has(message(), "NUMA node 1 has no memory left"));
  }
}

TEST_CASE_FIXTURE(GpuScene, "under HAMi a pod has the GPU that its annotation names") {
  const std::string annotation(kHamiDevicesAnnotation);
  add("notebook", "0,16").devices = {nvidia(0, "-1")};
  nvml.processes = {{.pci_address = kMachine.gpu_address(2), .pid = 7, .container_id = "notebook"}};
  CHECK(lasting_and_in_snapshot() == "gpu_unassigned_use warning notebook");
  runtime_pod("notebook")
      .annotation_facts.see_annotation(annotation, ';' + uuid(2) + ",NVIDIA,6000,40:;");
  CHECK(lasting_and_in_snapshot() == "numa_misaligned warning notebook");
  CHECK(has(message(), kMachine.gpu_address(2) + ", which HAMi gave it, is on NUMA node 2"));
  CHECK(has(view().findings[0].remedy, "no topology policy can help"));
  SUBCASE("two containers have theirs in the order of the spec, which the kubelet's list keeps") {
    auto& containers = pod("notebook").containers;
    containers.insert(containers.begin(),
                      {.name = "side", .holdings = {.devices = {nvidia(3, "-0")}}});
    runtime_pod("notebook")
        .annotation_facts.see_annotation(annotation,
                                         uuid(2) + ",NVIDIA,1,1:;" + uuid(0) + ",NVIDIA,1,1:;");
    nvml.processes.clear();
    CHECK(lasting_and_in_snapshot() == "");
    CHECK(view().pods[0].containers[0].devices[0].pci_address == kMachine.gpu_address(2));
    CHECK(view().pods[0].containers[1].devices[0].pci_address == kMachine.gpu_address(0));
  }
  SUBCASE("a pod without HAMi's ids cannot excuse itself with the annotation") {
    pod("notebook").containers[0].holdings.devices = {nvidia(0)};
    CHECK(lasting_and_in_snapshot() == "gpu_unassigned_use warning notebook");
  }
}

}  // namespace
}  // namespace berth::test
