#include <doctest/doctest.h>

#include "model/cgroup_path.h"
#include "providers/cgroup/cpusets.h"
#include "providers/cgroup/usage.h"
#include "providers/gpu/drivers.h"
#include "providers/pci/pci.h"
#include "providers/runtime/cri_lists.h"
#include "providers/snapshot/formats.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

TEST_CASE(
    "cpusets are found under either version, driver and runtime, with or without the runtime's "
    "help") {
  for (const bool v1 : {false, true}) {
    for (const std::string path :
         {"/kubepods/burstable/poda-b/c1", "/kubelet/kubepods/poda-b/crio-c1",
          "/kubepods.slice/kubepods-poda_b.slice/cri-containerd-c1.scope",
          "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-poda_b.slice/"
          "crio-c1.scope"}) {
      INFO(path, " v1: ", v1);
      const TemporaryDirectory root;
      write_tree(root.path() + (v1 ? "/sys/fs/cgroup/cpuset" : "/sys/fs/cgroup") + path,
                 {{v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective", "2-3\n"},
                  {v1 ? "cpuset.effective_mems" : "cpuset.mems.effective", "1\n"}});
      const Cgroup expected{.path = path, .cpus = CpuSet{2, 3}, .mems = NodeSet{1}};
      for (const std::string& given : {path, std::string(), std::string("/wrong")}) {
        CHECK(must(CpusetProvider(HostRoot(root.path())).read({{"c1", given}}))->cgroups.at("c1") ==
              expected);
      }
    }
  }
}

TEST_CASE("crun's child has the last word, and a container that vanishes is unknown") {
  const TemporaryDirectory root;
  const std::string pod = root.path() + "/sys/fs/cgroup/kubepods/poda";
  write_tree(pod, {{"crio-c1/cpuset.cpus.effective", "0-7"},
                   {"crio-c1/container/cpuset.cpus.effective", "4"},
                   {"crio-conmon-c1/cpuset.cpus.effective", "0"}});
  CpusetProvider provider{HostRoot(root.path())};
  CHECK(must(provider.read({{"c1", ""}, {"never", ""}}))->cgroups.at("c1").cpus == CpuSet{4});
  const auto unchanged = must(provider.read({{"c1", ""}}));
  CHECK(must(provider.read({{"c1", ""}})) == unchanged);
  remove_tree(pod + "/crio-c1");
  CHECK_FALSE(must(provider.read({{"c1", ""}}))->cgroups.at("c1").cpus);
  CHECK_FALSE(provider.read({{"x", ""}, {"y", ""}}).ok());
  CHECK_FALSE(CpusetProvider(HostRoot(root.path() + "/nowhere")).read({}).ok());
}

TEST_CASE("a read of only what is new leaves the known containers as they were") {
  const TemporaryDirectory root;
  const std::string pod = root.path() + "/sys/fs/cgroup/kubepods/poda";
  write_tree(pod, {{"old/cpuset.cpus.effective", "0-7"}, {"new/cpuset.cpus.effective", "7"}});
  CpusetProvider provider{HostRoot(root.path())};
  must(provider.read({{"old", ""}}));
  write_tree(pod, {{"old/cpuset.cpus.effective", "0-6"}});
  const std::vector<CpusetTarget> both = {{"old", ""}, {"new", ""}};
  const auto news = must(provider.read(both, true));
  CHECK(news->cgroups.at("new").cpus == CpuSet{7});
  CHECK(news->cgroups.at("old").cpus == CpuSet::range(0, 7));
  CHECK(must(provider.read(both))->cgroups.at("old").cpus == CpuSet::range(0, 6));
}

TEST_CASE("an empty cgroup is not a container's, and a mismatched driver's is found") {
  const TemporaryDirectory root;
  const std::string literal = "/system.slice/kubepods-burstable-poda_b.slice:cri-containerd:c2";
  write_tree(root.path() + "/sys/fs/cgroup",
             {{"kubepods.slice/cpuset.cpus.effective", "2-7"},
              {"kubepods.slice/kubepods-poda_b.slice/crio-c1.scope/cpuset.cpus.effective", "2"},
              {"kubepods.slice/kubepods-poda_b.slice/crio-c1.scope/cgroup.events", "populated 0\n"},
              {literal + "/cpuset.cpus.effective", "3"}});
  const auto reading =
      must(CpusetProvider(HostRoot(root.path())).read({{"c1", ""}, {"c2", "/wrong"}}));
  CHECK_FALSE(reading->cgroups.contains("c1"));
  CHECK(reading->cgroups.at("c2").cpus == CpuSet{3});
  CHECK(cgroup_owner(literal) == CgroupOwner{"a-b", "Burstable", "c2"});
  CHECK(reading->kubepods.cpus == CpuSet::range(2, 7));
  CHECK(must(parse_cgroups(print_cgroups(*reading))) == *reading);
}

TEST_CASE("a container cannot pose as another by naming a cgroup as a mismatched driver would") {
  CHECK(cgroup_owner("/kubepods/poda/c/kubepods-podb.slice:cri-containerd:d")->container_id == "c");
}

TEST_CASE("usage reads the same from either cgroup version") {
  const TemporaryDirectory root;
  const std::string pressure =
      "some avg10=9.00 avg60=12.50 avg300=1.00 total=2500000\nfull avg10=0.00 avg60=0.00 "
      "avg300=0.00 total=1\n";
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  SUBCASE("v2") {
    write_tree(
        root.path() + "/sys/fs/cgroup/c",
        {{"memory.numa_stat", "anon_thp N0=9\nanon N0=" + std::to_string(3 * page) + " N8=" +
                                  std::to_string(page) + "\nfile_mapped N0=9\nfile N0=0 N8=0\n"},
         {"hugetlb.2MB.numa_stat", "total=2097152 N0=0 N8=2097152\n"},
         {"cpu.stat", "usage_usec 1\nnr_periods 10\nnr_throttled 4\nthrottled_usec 1500000\n"},
         {"cpu.pressure", pressure}});
  }
  SUBCASE("v1") {
    write_tree(
        root.path() + "/sys/fs/cgroup",
        {{"cpuset/c/tasks", ""},
         {"memory/c/memory.numa_stat",
          "file=0 N0=0 N8=0\nanon=0 N0=0 N8=0\nhierarchical_anon=4 N0=3 N8=1\n"},
         {"hugetlb/c/hugetlb.2MB.numa_stat",
          "total=0 N0=0 N8=0\nhierarchical_total=2097152 N0=0 N8=2097152\n"},
         {"cpu,cpuacct/c/cpu.stat", "nr_periods 10\nnr_throttled 4\nthrottled_time 1500000000\n"},
         {"unified/c/cpu.pressure", pressure}});
  }
  const UsageReading reading = must(read_usage(
      HostRoot(root.path()), {{"c", "/c", true}, {"gone", "/gone", true}}, {"hugepages-2Mi"}));
  CHECK(reading.containers.size() == 1);
  CHECK(reading.containers.at("c") ==
        Usage{.anonymous = {{0, 3 * page}, {8, page}},
              .file = {{0, 0}, {8, 0}},
              .hugepages = {{"hugepages-2Mi", {{0, 0}, {8, 2 * kMiB}}}},
              .throttling = Throttling{10, 4, 1.5},
              .pressure = Pressure{0.125, 2.5}});
}

TEST_CASE("links of assigned devices, and interrupts that have fired on exclusive CPUs") {
  const TemporaryDirectory root;
  write_tree(root.path() + "/sys/bus/pci/devices", {{"port/max_link_width", "16"},
                                                    {"gpu/current_link_width", "8"},
                                                    {"gpu/max_link_width", "16"},
                                                    {"vf/current_link_width", "0"},
                                                    {"vf/physfn/current_link_width", "4"},
                                                    {"vf/physfn/max_link_width", "8"},
                                                    {"asleep/current_link_width", "1"},
                                                    {"asleep/max_link_width", "16"},
                                                    {"asleep/power/runtime_status", "suspended"},
                                                    {"disk/msi_irqs/30", ""},
                                                    {"disk/msi_irqs/31", ""},
                                                    {"disk/msi_irqs/32", ""}});
  write_tree(root.path(), {{"proc/irq/30/effective_affinity_list", "2"},
                           {"sys/kernel/irq/30/per_cpu_count", "0,0,10"},
                           {"proc/irq/31/effective_affinity_list", "2"},
                           {"sys/kernel/irq/31/per_cpu_count", "0,0,0"},
                           {"proc/irq/32/effective_affinity_list", "0"},
                           {"proc/irq/32/smp_affinity_list", "0-7"}});
  Topology topology;
  for (const char* name : {"asleep", "disk", "gpu", "vf"})
    topology.devices.push_back({.pci_address = name, .pcie_path = {"host", "port"}});
  CHECK(must(read_pci(HostRoot(root.path()), topology, {"asleep", "gpu", "vf"}, {2})) ==
        PciReading{.links = {{"gpu", {8, 16, 16}}, {"vf", {4, 8, 16}}},
                   .interrupts = {{30, "disk", {2}}}});
}

TEST_CASE("a GPU behind its card's own switch is judged by the card's link, unless it is idle") {
  const TemporaryDirectory root;
  const std::string devices = root.path() + "/sys/bus/pci/devices";
  write_tree(devices, {{"slot/max_link_width", "16"},
                       {"up/vendor", "0x1002"},
                       {"up/current_link_width", "4"},
                       {"up/max_link_width", "16"},
                       {"down/max_link_width", "16"},
                       {"gpu/current_link_width", "16"},
                       {"gpu/max_link_width", "16"}});
  const Topology topology{.devices = {{.pci_address = "gpu",
                                       .kind = DeviceKind::kGpu,
                                       .vendor_id = kVendorAmd,
                                       .pcie_path = {"host", "slot", "up", "down"}}}};
  CHECK(must(read_pci(HostRoot(root.path()), topology, {"gpu"}, {})).links.at("gpu") ==
        PcieLink{4, 16, 16});
  write_tree(devices, {{"gpu/gpu_busy_percent", "0"}});
  CHECK(must(read_pci(HostRoot(root.path()), topology, {"gpu"}, {})).links.empty());
}

TEST_CASE("GPUs from DRM and NVIDIA's procfs, less management video") {
  const TemporaryDirectory root;
  const auto card = [&](const std::string& name, const std::string& address,
                        const std::string& vendor) {
    write_tree(root.path() + "/sys/class/drm/" + name + "/device",
               {{"uevent", "DRIVER=x\nPCI_SLOT_NAME=" + address + '\n'},
                {"vendor", vendor},
                {"class", "0x030000"},
                {"numa_node", "1"}});
  };
  card("card0", "0000:01:00.0", "0x1a03");
  card("card1", "0000:02:00.0", "0x1002");
  card("card1-DP-1", "0000:09:00.0", "0x1002");
  card("card2", "0000:03:00.0", "0x8086");
  write_tree(root.path() + "/sys/class/drm",
             {{"card1/device/product_name", "Instinct"},
              {"card1/device/unique_id", "4b22"},
              {"card1/device/mem_info_vram_total", "1024"},
              {"card1/device/ras/umc_err_count", "ue: 2\nce: 9\n"},
              {"card2/device/tile0/physical_vram_size_bytes", "0x100"},
              {"card2/device/tile1/physical_vram_size_bytes", "256"}});
  write_tree(
      root.path() + "/proc/driver/nvidia/gpus",
      {{"0000:04:00.0/information",
        "Model: \t\t NVIDIA H200\nGPU UUID: \t GPU-1\nDevice Minor: \t 3\nGPU Excluded:\t No\n"},
       {"0000:05:00.0/information", "Model: \t\t Unknown\nGPU UUID: \t GPU-????\n"}});
  write_tree(root.path(), {{"sys/bus/pci/devices/0000:04:00.0/vendor", "0x10de"}});
  const std::vector<Device> gpus = must(read_gpu_drivers(HostRoot(root.path()))).gpus;
  REQUIRE(gpus.size() == 4);
  CHECK(gpus[0].product == "Instinct");
  CHECK(gpus[0].nodes == NodeSet{1});
  CHECK(gpus[0].gpu == GpuDetails{.uuid = "4b22",
                                  .memory_bytes = 1024,
                                  .health = Health::kUnhealthy,
                                  .health_reason = "2 uncorrectable memory errors"});
  CHECK(gpus[1].gpu.memory_bytes == 512);
  CHECK(gpus[2].names == Words{"nvidia3"});
  CHECK(gpus[2].gpu == GpuDetails{.uuid = "GPU-1", .health = Health::kHealthy});
  CHECK(gpus[3].gpu == GpuDetails());
}

TEST_CASE("the drivers' files show a GPU that is split, joined to others, or off the bus") {
  const TemporaryDirectory root;
  for (const auto& [number, mode] : {std::pair("1", "SPX\n"), {"2", "CPX\n"}})
    write_tree(root.path() + "/sys/class/drm/card" + number + "/device",
               {{"uevent", std::string("PCI_SLOT_NAME=0000:0") + number + ":00.0"},
                {"vendor", "0x1002"},
                {"current_compute_partition", mode},
                {"xgmi_hive_info/xgmi_hive_id", "16302563512345678901\n"}});
  write_tree(
      root.path(),
      {{"proc/driver/nvidia/gpus/0000:04:00.0/information", "GPU UUID: GPU-1\nDevice Minor: 0"},
       {"proc/driver/nvidia/gpus/0000:05:00.0/information", "GPU UUID: GPU-2\nDevice Minor: 1"},
       {"proc/driver/nvidia/capabilities/gpu0/mig/gi3/access", ""},
       {"sys/bus/pci/devices/0000:04:00.0/current_link_width", "16"},
       {"sys/bus/pci/devices/0000:05:00.0/current_link_width", "63"}});
  must(make_directories(root.path() + "/proc/driver/nvidia/capabilities/gpu1/mig"));
  const std::vector<Device> gpus = must(read_gpu_drivers(HostRoot(root.path()))).gpus;
  Words splits;
  for (const Device& gpu : gpus) splits.push_back(gpu.gpu.split_by);
  CHECK(splits == Words{"", "CPX", "MIG", ""});
  CHECK(gpus[0].gpu.xgmi_hive == "16302563512345678901");
  CHECK(gpus[2].gpu.health == Health::kHealthy);
  CHECK(gpus[3].gpu.health_reason == "fallen off the bus");
}

TEST_CASE("CRI's lists give one pod for each UID, with each container's latest attempt") {
  const RuntimeReading reading =
      to_reading(from_json<runtime::v1::ListPodSandboxResponse>(R"({"items": [
        {"id": "new", "metadata": {"uid": "u"}, "createdAt": 2, "labels": {"app": "x", "io.kubernetes.pod.uid": "u"},
         "annotations": {"team": "ml", "secret": "s"}},
        {"id": "old", "metadata": {"uid": "u"}, "createdAt": 1, "state": "SANDBOX_NOTREADY"}]})"),
                 from_json<runtime::v1::ListContainersResponse>(R"({"containers": [
        {"id": "second", "podSandboxId": "new", "metadata": {"name": "main"}, "createdAt": 5, "state": "CONTAINER_RUNNING"},
        {"id": "first", "podSandboxId": "old", "metadata": {"name": "main"}, "createdAt": 3, "state": "CONTAINER_EXITED"},
        {"id": "orphan", "podSandboxId": "unlisted", "metadata": {"name": "other"}}]})"),
                 {must(Pattern::compile("team"))});
  CHECK(reading.pods ==
        std::vector<RuntimePod>{{.ref = {.uid = "u"},
                                 .sandbox_id = "new",
                                 .ready = true,
                                 .created_ns = 2,
                                 .labels = {{"app", "x"}},
                                 .annotations = {{"team", "ml"}},
                                 .containers = {{"second", "main", ContainerState::kRunning, 5}}}});
}

}  // namespace
}  // namespace berth::test
