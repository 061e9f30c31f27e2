// DRA's files on the node, and the kubelet's listing of claims.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "providers/dra/checkpoint.h"
#include "providers/dra/dra_files.h"
#include "providers/kubelet/replies.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

struct DraDisk {
  DraDisk() { files.expect_claims(); }
  void write(const std::string& path, const std::string& text) const {
    must(write_file(root.path() + path, text));
  }
  void write_spec(const std::string& path, const std::string& name, const std::string& node) const {
    write(path, fmt::format("kind: a.io/b\ncontainerEdits: {{deviceNodes: [{{path: /dev/all}}]}}\n"
                            "devices: [{{name: {}, containerEdits: {{deviceNodes: [{}]}}}}]\n",
                            name, node));
  }
  void link(const std::string& path, const std::string& address) const {
    must(make_directories(parent_of(root.path() + path)));
    std::filesystem::create_symlink("../../devices/" + address, root.path() + path);
  }
  bool refresh() { return files.refresh(root.path() + "/kubelet", state); }
  std::string nodes_of(const std::string& name) {
    return fmt::to_string(fmt::join(state.cdi_devices["a.io/b=" + name].nodes, " "));
  }

  TemporaryDirectory root;
  DraFiles files{HostRoot(root.path())};
  DraState state;
};

TEST_CASE("the DRA checkpoint is read by its checksum") {
  const std::string empty =
      R"({"Data":"{\"kind\":\"DRACheckpoint\",\"apiVersion\":\"checkpoint.dra.kubelet.k8s.io/v1\",\"ClaimInfoStateList\":[]}","Checksum":)";
  CHECK(must(parse_dra_checkpoint(empty + "2361995144}")).empty());
  for (const std::string& text : {empty + "2361995145}", empty, std::string(), std::string("[]")})
    CHECK_MESSAGE(absl::IsDataLoss(parse_dra_checkpoint(text).status()), text);
  CHECK(absl::IsUnimplemented(parse_dra_checkpoint(R"({"version":"v1","checksum":1})").status()));
  const std::vector<PreparedClaim> claims = {{.namespace_name = "ns",
                                              .name = "c",
                                              .pod_uids = {"a", "b"},
                                              .drivers = {"d", "silent"},
                                              .devices = {{.claim = "c",
                                                           .driver = "d",
                                                           .pool = "p",
                                                           .device = "x",
                                                           .cdi_names = {"a.io/b=x"},
                                                           .requests = {"r"}}}}};
  CHECK(must(parse_dra_checkpoint(print_dra_checkpoint(claims))) == claims);
}

TEST_CASE_FIXTURE(DraDisk, "CDI names resolve as the runtime resolves them") {
  write_spec("/etc/cdi/a.yaml", "both", "{path: /dev/old}");
  write_spec("/var/run/cdi/a.yaml", "both",
             "{path: /dev/x, hostPath: /run/driver/dev/nvidia1}, {path: /dev/nvidiactl}");
  write_spec("/var/run/cdi/b.yaml", "twice", "{path: /dev/one}");
  write_spec("/var/run/cdi/c.yaml", "twice", "{path: /dev/other}");
  write_spec("/var/run/cdi/spec.1.tmp", "unfinished", "{path: /dev/x}");
  write(
      "/etc/cdi/cpu.json",
      R"({"kind": "a.io/b", "devices": [{"name": "cpus", "containerEdits": {"env": ["DRA_CPUSET_1=2-3"]}}]})");
  write("/var/run/cdi/broken.json", R"({"kind": "a.io/b", "devi)");
  write("/kubelet/dra_manager_state", "{");
  CHECK(refresh());
  CHECK(state.cdi_devices["a.io/b=cpus"].cpus.str() == "2-3");
  CHECK(nodes_of("both") == "/dev/nvidia1");
  CHECK(nodes_of("twice") == "");
  CHECK(nodes_of("unfinished") == "");
  CHECK(state.damaged_files.size() == 2);
  CHECK(state.damaged_files.contains("/var/run/cdi/broken.json"));
  CHECK_FALSE(refresh());
  write("/kubelet/dra_manager_state", print_dra_checkpoint({}));
  must(remove_file(root.path() + "/var/run/cdi/broken.json"));
  CHECK(refresh());
  CHECK(state.damaged_files.empty());
}

TEST_CASE_FIXTURE(DraDisk, "device nodes lead to PCI functions through sysfs") {
  link("/sys/class/drm/renderD128/device", "0000:01:00.0");
  link("/sys/class/accel/accel0/device", "0000:02:00.0");
  link("/sys/class/infiniband_verbs/uverbs3/device", "0000:03:00.2");
  link("/sys/class/vfio-dev/vfio4/device", "0000:04:00.0");
  link("/sys/kernel/iommu_groups/5/devices/0000:05:00.0", "x");
  link("/sys/class/drm/renderD130/device", "amdgpu_xcp_1");
  write("/sys/class/kfd/kfd/topology/nodes/3/properties",
        "location_id 1538\ndomain 0\ndrm_render_minor 130\n");
  write_spec("/etc/cdi/a.yaml", "all",
             "{path: /dev/accel/accel0}, {path: /dev/dri/renderD128}, {path: /dev/dri/renderD130}, "
             "{path: /dev/infiniband/uverbs3}, {path: /dev/vfio/5}, {path: "
             "/dev/vfio/devices/vfio4}, {path: /dev/none}");
  for (const char* socket :
       {"dra.cpu-reg.sock", "gpu.nvidia.com-1f2e-reg.sock", "ebs.csi.aws.com-reg.sock"})
    write(std::string("/kubelet/plugins_registry/") + socket, "");
  refresh();
  std::string addresses;
  for (const auto& [node, some] : state.pci_addresses) addresses += some.begin()->substr(5) + ' ';
  CHECK(addresses == "02:00.0 01:00.0 06:00.0 03:00.2 05:00.0 04:00.0 ");
  CHECK(state.registered_drivers == std::set<std::string>{"dra.cpu", "gpu.nvidia.com"});
  CHECK(to_reading(to_message(state)) == state);
}

TEST_CASE(
    "a claimed device keeps only its own CDI names, though the kubelet adds up those before it") {
  podresources::ListPodResourcesResponse list;
  podresources::DynamicResource& claim =
      *list.add_pod_resources()->add_containers()->add_dynamic_resources();
  podresources::ClaimResource entry;
  for (const std::string device : {"z", "a", "m"}) {
    entry.set_device_name(device);
    entry.add_cdi_devices()->set_name("common");
    entry.add_cdi_devices()->set_name("own-" + device);
    *claim.add_claim_resources() = entry;
  }
  sort_reply(list);
  const KubeletReading reading = to_reading(list);
  const std::vector<ClaimedDevice>& devices = reading.pods[0].containers[0].holdings.claims;
  REQUIRE(devices.size() == 3);
  for (const ClaimedDevice& device : devices)
    CHECK(device.cdi_names == Words{"common", "own-" + device.device});
}

}  // namespace
}  // namespace berth::test
