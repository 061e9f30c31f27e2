// Devices that come through DRA, in the view and in the checks. Each situation is also judged in a
// snapshot.

#include "tests/support/agent.h"
#include "tests/support/dra_scene.h"

namespace berth::test {
namespace {

constexpr const char* kSriovDriver = "sriovnetwork.k8snetworkplumbingwg.io";

TEST_CASE_FIXTURE(DraScene, "each driver's devices are resolved by its own rule") {
  drivers.gpus[2].names.emplace_back("card7");
  const std::string gpu_address = dashed(kMachine.gpu_address(2));
  const std::string vf = dashed(kMachine.vf_address(2));
  Holdings& held = add("a");
  for (const auto& [driver, device, nodes] :
       std::vector<std::array<std::string, 3>>{{kNvidiaDriver, "gpu-0", "3"},
                                               {kNvidiaDriver, "gpu-2-mig-1g10gb-19-0", "1"},
                                               {kNvidiaDriver, "gpu-vfio-0", "-"},
                                               {"gpu.amd.com", "gpu-7-135", "2"},
                                               {"gpu.amd.com", "gpu-7-cpx-nps4", "-"},
                                               {"gpu.intel.com", gpu_address + "-0x56c0", "2"},
                                               {"gaudi.intel.com", gpu_address + "-0x1020", "2"},
                                               {"qat.intel.com", "qatvf-" + vf, "1"},
                                               {kSriovDriver, vf, "1"},
                                               {"dra.net", "pci-" + vf, "1"},
                                               {"compute-domain.nvidia.com", "channel-0", "-"},
                                               {"gpu.example.com", "gpu-0", "-"}}) {
    held.claims = {claimed(driver, device)};
    read();
    CHECK_MESSAGE(nodes_held("a") == nodes, device);
  }
}

TEST_CASE_FIXTURE(DraScene,
                  "device nodes resolve any driver's device, and beat a number in its name") {
  Holdings& held = add("a", "0,16");
  held.claims = {claimed("gpu.example.com", "x")};
  CHECK(lasting_and_in_snapshot() == "claim_unresolved info a");
  files().cdi_devices["example.com/claim=x"].nodes = {"/dev/vfio/9"};
  files().pci_addresses["/dev/vfio/9"] = {kMachine.gpu_address(2), kMachine.vf_address(4)};
  CHECK(lasting_and_in_snapshot() == "numa_misaligned warning a");
  CHECK(has(view().findings[0].remedy, "no topology policy can help"));

  held.claims = {claimed_gpu(2)};
  files().cdi_devices["example.com/claim=gpu-1"].nodes = {"/dev/nvidia3"};
  CHECK(lasting_and_in_snapshot() == "");
  // A compute domain's daemon has every GPU's node, and owns none.
  held.claims = {claimed("compute-domain.nvidia.com", "daemon-0")};
  files().cdi_devices["example.com/claim=daemon-0"].nodes = {"/dev/nvidia0"};
  CHECK(lasting_and_in_snapshot() == "");
  CHECK(nodes_held("a") == "-");
}

TEST_CASE_FIXTURE(DraScene, "shared claims, partitions and admin access raise no alarm") {
  add("a", "0,16").claims = {claimed_gpu(0, "shared")};
  add("b", "1,17").claims = {claimed_gpu(0, "shared"), claimed_gpu(0, "shared")};
  add("m1").claims = {claimed(kNvidiaDriver, "gpu-2-mig-1g10gb-19-0", "m1")};
  add("m2").claims = {claimed(kNvidiaDriver, "gpu-2-mig-1g10gb-19-1", "m2")};
  CHECK(lasting_and_in_snapshot() == "");
  CHECK(nodes_held("b") == "0");
  const auto gpus = [&] {
    std::string text;
    for (const NumaResource& row : view().resources) {
      if (row.resource == kNvidiaDriver)
        text += fmt::format("{}/{} ", *row.assigned, *row.allocatable);
    }
    return text;
  };
  CHECK(gpus() == "1/1 1/1 0/1 0/1 ");

  remove("m1");
  remove("m2");
  ClaimedDevice watched = claimed_gpu(3, "all");
  add("monitor", "2,18").claims = {watched};
  nvml.processes = {{.pci_address = kMachine.gpu_address(3), .pid = 7, .container_id = "monitor"}};
  publish_gpus();
  watched.admin_access = true;
  tell_api("monitor", {.name = "all", .users = {{"main", {""}}}, .devices = {watched}});
  CHECK(lasting_and_in_snapshot() == "");
  CHECK(gpus() == "1/1 0/1 0/1 0/1 ");
}

TEST_CASE_FIXTURE(
    DraScene, "the List shows each container the whole claim, and more settles which has what") {
  ClaimedDevice near = claimed_gpu(0);
  ClaimedDevice far = claimed_gpu(2);
  add("a", "0,16").claims = {far, near};
  pod("a").containers.push_back({.name = "side", .holdings = {.claims = {far, near}}});
  CHECK(lasting_and_in_snapshot() == "");
  CHECK(nodes_held("a") == "2? 0?");
  near.requests = {"first"};
  far.requests = {"second"};
  SUBCASE("the container's device nodes") {
    files().cdi_devices = {{near.cdi_names[0], {.nodes = {"/dev/nvidia3"}}},
                           {far.cdi_names[0], {.nodes = {"/dev/nvidia1"}}}};
    runtime_pod("a").containers[0].device_nodes = {"/dev/nvidia1"};
    CHECK(lasting_and_in_snapshot() == "numa_misaligned warning a");
    CHECK(nodes_held("a") == "2");
  }
  SUBCASE("the pod's spec") {
    publish_gpus();
    tell_api("a", {.name = "c",
                   .users = {{"main", {"first"}}, {"side", {"second"}}},
                   .devices = {near, far}});
    CHECK(lasting_and_in_snapshot() == "");
    CHECK(nodes_held("a") + ", " + nodes_held("a", 1) == "0, 2");
  }
  SUBCASE("the checkpoint, if both devices are for one request") {
    far.requests = near.requests;
    files().claims = {{{.namespace_name = "ns", .name = "c", .devices = {near, far}}}};
    CHECK(has(lasting_and_in_snapshot(), "numa_misaligned warning a"));
    CHECK(nodes_held("a") + ", " + nodes_held("a", 1) == "2 0, 2 0");
  }
}

TEST_CASE_FIXTURE(DraScene, "a claim of no container is the whole pod's") {
  add("a", "0,16");
  const std::string vf = dashed(kMachine.vf_address(4));
  PreparedClaim claim{.namespace_name = "ns", .name = "c", .pod_uids = {"uid-a"}};
  SUBCASE("a virtual function") {
    claim.devices = {claimed(kSriovDriver, vf)};
    files().claims = {{claim}};
    CHECK(lasting_and_in_snapshot() == "numa_misaligned warning a");
  }
  SUBCASE("an init container's GPU is held, and not judged") {
    claim.devices = {claimed_gpu(2)};
    files().claims = {{claim}};
    CHECK(lasting_and_in_snapshot() == "");
    CHECK(nodes_held("a") == "2?");
  }
  SUBCASE("a NIC that only the API server shows") {
    claim.drivers = {"dra.net"};
    files().claims = {{claim}};
    CHECK(lasting_and_in_snapshot() == "claim_unresolved info a");
    publish_gpus();
    api->published_devices->push_back(
        {.driver = "dra.net",
         .pool = "p",
         .name = "net-abc",
         .attributes = {{"dra.net/pciAddress", kMachine.vf_address(4)}}});
    tell_api("a", {.name = "c", .devices = {claimed("dra.net", "net-abc")}});
    CHECK(lasting_and_in_snapshot() == "numa_misaligned warning a");
  }
}

TEST_CASE_FIXTURE(DraScene, "one GPU from both a device plugin and a DRA driver") {
  kubelet.allocatable->holdings.devices = {gpu(1)};
  files().registered_drivers = {kNvidiaDriver};
  add("alpha").devices = {gpu(1)};
  CHECK(lasting_and_in_snapshot() == "");
  SUBCASE("is offered twice") {
    publish_gpus();
    CHECK(lasting_and_in_snapshot() == "device_offered_twice warning");
  }
  SUBCASE("is held twice") {
    add("beta").claims = {claimed_gpu(1)};
    CHECK(lasting_and_in_snapshot() ==
          "device_conflict error alpha; device_conflict error beta; device_offered_twice warning");
    CHECK(has(message(), "ns/beta/main, through the DRA driver gpu.nvidia.com"));
  }
}

TEST_CASE_FIXTURE(DraScene, "claimed GPUs are stranded, spread and unhealthy like any others") {
  kubelet.state.settings.topology_policy = "single-numa-node";
  add("pair").claims = {claimed_gpu(2), claimed_gpu(0)};
  CHECK(lasting_and_in_snapshot() == "gpus_across_sockets warning pair");
  CHECK(has(view().findings[0].remedy, "matchAttribute"));
  pod("pair").containers[0].holdings.claims = {claimed_gpu(0)};
  add("hog", "4-7,20-23");
  drivers.gpus[0].gpu = {.health = Health::kUnhealthy, .health_reason = "fallen off the bus"};
  CHECK(lasting_and_in_snapshot() == "gpu_unhealthy error pair; gpu_stranded info");
}

TEST_CASE_FIXTURE(DraScene, "one MIG slice from both a plugin and a driver") {
  const std::string uuid = "MIG-11111111-2222-3333-4444-555555555555";
  nvml.gpus.push_back({.pci_address = kMachine.gpu_address(3),
                       .vendor_id = kVendorNvidia,
                       .gpu = {.mig_devices = {{.uuid = uuid}}}});
  kubelet.allocatable->holdings.devices = {
      {.resource = "nvidia.com/mig-1g.10gb", .id = uuid, .plugin_nodes = {3}}};
  api = ApiReading{.published_devices =
                       std::vector<PublishedDevice>{{.driver = kNvidiaDriver,
                                                     .pool = "p",
                                                     .name = "gpu-0-mig-1g10gb-19-0",
                                                     .attributes = {{"uuid", "MIG-other"}}}}};
  CHECK(lasting_and_in_snapshot() == "");
  api->published_devices->front().attributes = {{"uuid", uuid}};
  CHECK(lasting_and_in_snapshot() == "device_offered_twice warning");
}

TEST_CASE_FIXTURE(DraScene, "what is not known of a claim is shown, and frees no GPU") {
  Holdings& held = add("a");
  SUBCASE("a claim without devices") { held.claims = {{.claim = "c"}}; }
  SUBCASE("a GPU with an unknown minor") { held.claims = {claimed(kNvidiaDriver, "gpu-9")}; }
  CHECK(lasting_and_in_snapshot() == "claim_unresolved info a");
  CHECK(view().dra_devices.empty());
}

TEST_CASE_FIXTURE(DraScene, "a NIC in a claim that two containers share is judged") {
  const std::vector claims = {claimed_gpu(0),
                              claimed(kSriovDriver, dashed(kMachine.vf_address(4)))};
  add("a", "0,16").claims = claims;
  pod("a").containers.push_back({.name = "side", .holdings = {.claims = claims}});
  CHECK(lasting_and_in_snapshot() == "numa_misaligned warning a");
}

TEST_CASE_FIXTURE(DraScene,
                  "a claimed device that leaves its pool is lost, unless the whole pool goes") {
  add("a").claims = {claimed_gpu(0)};
  publish_gpus();
  CHECK(lasting() == "");
  api->published_devices->pop_back();
  CHECK(lasting() == "device_lost error a");
  api->published_devices->clear();
  CHECK(lasting() == "");
}

TEST_CASE_FIXTURE(DraScene, "a GPU that is published whole and in partitions counts once") {
  publish_gpus();
  for (const char* name : {"gpu-3-mig-1g10gb-19-0", "gpu-3-mig-1g10gb-19-1"})
    api->published_devices->push_back({.driver = kNvidiaDriver, .pool = "p", .name = name});
  add("a").claims = {claimed(kNvidiaDriver, "gpu-3-mig-1g10gb-19-1")};
  read();
  const auto row = std::ranges::find(view().resources, kNvidiaDriver, &NumaResource::resource);
  CHECK(fmt::format("{}/{}", *row->assigned, *row->allocatable) == "1/1");
}

TEST_CASE_FIXTURE(DraScene, "CPUs from the driver dra.cpu") {
  kubelet.allocatable->holdings.cpus = {};
  kubelet.state.settings.cpu_policy = "none";
  add("pricer").claims = {claimed("dra.cpu", "cpudevnuma000")};
  add("web");
  kernel.cgroups["pricer"].cpus = cpus("1,17");
  kernel.cgroups["web"].cpus = topology.online - cpus("1,17");
  CHECK(lasting_and_in_snapshot() == "");
  CHECK(view().pods[0].exclusive_cpus() == cpus("1,17"));
  SUBCASE("another container may use them") {
    kernel.cgroups["web"].cpus = topology.online;
    CHECK(lasting_and_in_snapshot() == "cpu_intruder warning web");
  }
  SUBCASE("the driver has not pinned it") {
    kernel.cgroups["pricer"].cpus = kernel.cgroups["web"].cpus;
    CHECK(lasting_and_in_snapshot() == "dra_cpus_not_exclusive error pricer");
    files().cdi_devices["example.com/claim=cpudevnuma000"].cpus = cpus("1,17");
    CHECK(lasting_and_in_snapshot() == "cpuset_drift error pricer");
    CHECK(has(message(), "The DRA driver dra.cpu gave it CPUs 1,17"));
  }
  SUBCASE("two pods share the claim") {
    add("twin").claims = {claimed("dra.cpu", "cpudevnuma000")};
    kernel.cgroups["twin"].cpus = cpus("1,17");
    CHECK(lasting_and_in_snapshot() == "");
  }
  SUBCASE("the kubelet is static") {
    kubelet.state.settings.cpu_policy = "static";
    CHECK(lasting_and_in_snapshot() == "dra_cpus_not_exclusive error pricer");
    remove("pricer");
    files().registered_drivers = {"dra.cpu"};
    CHECK(lasting_and_in_snapshot() == "dra_cpus_not_exclusive warning");
  }
}

}  // namespace
}  // namespace berth::test
