// The device plugin, as the kubelet's device manager sees it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <thread>

#include "providers/kubelet/checkpoints.h"
#include "tests/support/device_manager.h"
#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

// The demo's machine, with GPUs 0000:04:00.0 and 0000:05:00.0 on node 0, and 0001:... on node 1.
class Offering {
 public:
  Offering() {
    must(node.start());
    node.kubelet().set_allocatable({});
    registry_.answer(kRegister, [this](const std::string& bytes, const rpc::CallPtr& call) {
      v1beta1::RegisterRequest request;
      request.ParseFromString(bytes);
      const std::lock_guard lock(mutex_);
      registered_.push_back(request);
      call->reply(rpc::share(""));
    });
    restart_kubelet();
  }

  void restart_kubelet() {
    registry_.stop();
    for (const std::string& name : list_directory(folder())) {
      if (name.ends_with(".sock")) must(remove_file(folder() + name));
    }
    must(registry_.start(0s));
  }
  void configure(const std::string& devices) const {
    must(write_file(root.path() + "/config.yaml", "devices: " + devices));
  }
  void launch(const std::string& devices) {
    configure(devices);
    agent = std::make_unique<Agent>(
        Words{"--host-root", root.path(), "--topology", node.topology_file(), "--config",
              root.path() + "/config.yaml", "--runtime-socket=none", "--poll-interval=50ms",
              "--gpu-interval=50ms", "--kubelet-settle-time=10m"});
  }
  // Waits for the resource's next registration, and gives its socket.
  std::string registration(const std::string& resource) {
    std::string socket;
    eventually([&] {
      const std::lock_guard lock(mutex_);
      const auto found =
          std::ranges::find(registered_, resource, &v1beta1::RegisterRequest::resource_name);
      if (found == registered_.end()) return false;
      CHECK(found->version() == "v1beta1");
      CHECK(found->options().get_preferred_allocation_available());
      socket = folder() + found->endpoint();
      registered_.erase(found);
      return true;
    });
    REQUIRE_MESSAGE(!socket.empty(), agent->log());
    return socket;
  }
  void add_amd_card(int number, const std::string& address) const {
    const std::string card = fmt::format("{}/sys/class/drm/card{}/device/", root.path(), number);
    write_tree(card, {{"vendor", "0x1002\n"},
                      {"device", "0x740c\n"},
                      {"numa_node", "1\n"},
                      {"product_name", "AMD Instinct MI250X\n"},
                      {fmt::format("drm/renderD{}/dev", 128 + number), ""},
                      {"uevent", "PCI_SLOT_NAME=" + address + '\n'}});
    std::filesystem::create_symlink("../amdgpu", card + "driver");
  }
  [[nodiscard]] std::string folder() const {
    return root.path() + "/var/lib/kubelet/device-plugins/";
  }

  TemporaryDirectory root;
  demo::SimulatedNode node{root.path(), demo::Machine()};
  std::unique_ptr<Agent> agent;

 private:
  std::mutex mutex_;
  std::vector<v1beta1::RegisterRequest> registered_;
  demo::SimulatedServer registry_{folder() + "kubelet.sock", {kRegister}};
};

// The device nodes, CDI names and variables; or else the error.
std::string allocate(const std::string& socket, const Words& ids) {
  v1beta1::AllocateRequest request;
  request.add_container_requests()->mutable_device_ids()->Add(ids.begin(), ids.end());
  const auto reply =
      connect(socket)->ask<v1beta1::AllocateResponse>({kPlugin + "Allocate"}, request, 20s);
  if (!reply.ok()) return message_of(reply.status());
  const v1beta1::ContainerAllocateResponse& container = reply->container_responses().at(0);
  Words parts;
  for (const v1beta1::DeviceSpec& device : container.devices()) parts.push_back(device.host_path());
  for (const v1beta1::CDIDevice& device : container.cdi_devices()) parts.push_back(device.name());
  for (const auto& [name, value] : container.envs())
    parts.push_back(fmt::format("{}={}", name, value));
  return fmt::format("{}", fmt::join(parts, " "));
}

Words prefer(const std::string& socket, const Words& available, int size,
             const Words& required = {}) {
  v1beta1::PreferredAllocationRequest request;
  v1beta1::ContainerPreferredAllocationRequest& container = *request.add_container_requests();
  container.mutable_available_device_ids()->Add(available.begin(), available.end());
  container.mutable_must_include_device_ids()->Add(required.begin(), required.end());
  container.set_allocation_size(size);
  const auto reply = must(connect(socket)->ask<v1beta1::PreferredAllocationResponse>(
      {kPlugin + "GetPreferredAllocation"}, request, 20s));
  const auto& ids = reply.container_responses().at(0).device_ids();
  Words sorted(ids.begin(), ids.end());
  std::ranges::sort(sorted);
  return sorted;
}

const Words kGpus = {"0000:04:00.0::0", "0000:05:00.0::0", "0001:04:00.0::0", "0001:05:00.0::0"};
const std::string kAllGpus =
    "0000:04:00.0::0@0 0000:05:00.0::0@0 0001:04:00.0::0@1 0001:05:00.0::0@1";

PodList pod_holding(const std::string& resource, const std::string& id) {
  PodList list = pods_named({"user"});
  podresources::ContainerDevices& device =
      *list.mutable_pod_resources(0)->mutable_containers(0)->add_devices();
  device.set_resource_name(resource);
  device.add_device_ids(id);
  return list;
}

TEST_CASE_FIXTURE(Offering, "streams past the limit are refused") {
  launch("[{name: example.com/gpu, vendor: nvidia}]");
  CHECK(streams_until_refusal(registration("example.com/gpu"), kPlugin + "ListAndWatch") == 8);
}

TEST_CASE_FIXTURE(Offering,
                  "NVIDIA's GPUs are listed, preferred in linked sets, and given by CDI") {
  launch(
      "[{name: example.com/gpu, vendor: nvidia}, {name: example.com/all, monitoring: true, nvidia: "
      "env}]");
  const std::string socket = registration("example.com/gpu");
  CHECK(Lister(socket).sees(kAllGpus));
  CHECK(must(connect(socket)->ask<v1beta1::DevicePluginOptions>(
                 {kPlugin + "GetDevicePluginOptions"}, v1beta1::Empty(), 20s))
            .get_preferred_allocation_available());
  CHECK(prefer(socket, {kGpus[0], kGpus[2], kGpus[3]}, 2) == Words{kGpus[2], kGpus[3]});
  CHECK(prefer(socket, {kGpus[0], kGpus[2], kGpus[3]}, 1) == Words{kGpus[0]});
  CHECK(prefer(socket, kGpus, 2, {kGpus[3]}) == Words{kGpus[2], kGpus[3]});
  CHECK(prefer(socket, {"rubbish"}, -1).empty());
  CHECK(allocate(socket, {kGpus[1]}) ==
        "nvidia.com/gpu=" + demo::Machine::gpu_uuid(1) + " NVIDIA_VISIBLE_DEVICES=void");
  CHECK(allocate(socket, {"0000:04:00.0::1"}) == "example.com/gpu has no device '0000:04:00.0::1'");
  v1beta1::ContainerAllocateRequest starting;
  starting.add_device_ids(kGpus[0]);
  CHECK(
      connect(socket)->call(kPlugin + "PreStartContainer", starting.SerializeAsString(), 20s).ok());

  const std::string all = allocate(registration("example.com/all"), {"all::0"});
  CHECK(all.starts_with("NVIDIA_VISIBLE_DEVICES=GPU-"));
  CHECK(occurrences(all, "GPU-") == 4);
}

TEST_CASE_FIXTURE(Offering, "a GPU is preferred where CPUs are free") {
  node.add({.namespace_name = "ns", .name = "hog", .cpus = node.machine().cores(0, 1, 15)});
  must(node.publish());
  launch("[{name: example.com/gpu}]");
  CHECK(prefer(registration("example.com/gpu"), kGpus, 1).at(0).starts_with("0001:"));
}

TEST_CASE_FIXTURE(Offering,
                  "a DRM card gives its nodes, and its health as it fails, vanishes and returns") {
  add_amd_card(1, "0002:01:00.0");
  write_tree(root.path(), {{"dev/kfd", ""}});
  launch(
      "[{name: example.com/amd, driver: amdgpu, product: 'AMD .*', shares: 2}, {name: "
      "example.com/rest}]");
  const std::string socket = registration("example.com/amd");
  const Lister lister(socket);
  const std::string healthy = "0002:01:00.0::0@1 0002:01:00.0::1@1";
  const std::string unhealthy = "0002:01:00.0::0@1! 0002:01:00.0::1@1!";
  CHECK(lister.sees(healthy));
  CHECK(Lister(registration("example.com/rest")).sees(kAllGpus));
  CHECK(allocate(socket, {"0002:01:00.0::1"}) == "/dev/dri/card1 /dev/dri/renderD129 /dev/kfd");

  write_tree(root.path(), {{"sys/class/drm/card1/device/ras/umc_err_count", "ue: 2\nce: 0\n"}});
  CHECK(lister.sees(unhealthy));
  CHECK(has(allocate(socket, {"0002:01:00.0::0"}), "is unhealthy: 2 uncorrectable memory errors"));
  std::filesystem::rename(root.path() + "/sys/class/drm/card1", root.path() + "/gone");
  CHECK(eventually([&] { return has(allocate(socket, {"0002:01:00.0::0"}), "it has vanished"); }));
  CHECK(lister.sees(unhealthy));

  add_amd_card(3, "0002:01:00.0");
  CHECK(lister.sees(healthy));
  CHECK(eventually([&] {
    return allocate(socket, {"0002:01:00.0::0"}) == "/dev/dri/card3 /dev/dri/renderD131 /dev/kfd";
  }));
}

TEST_CASE_FIXTURE(Offering,
                  "it registers again after a restart, a deleted socket and a cancelled stream") {
  launch("[{name: example.com/gpu}]");
  const auto rejoined = [&] {
    auto lister = std::make_unique<Lister>(registration("example.com/gpu"));
    CHECK(lister->sees(kAllGpus));
    return lister;
  };
  auto lister = rejoined();
  restart_kubelet();
  lister = rejoined();
  for (const std::string& name : list_directory(folder())) {
    if (name.starts_with("berth-")) must(remove_file(folder() + name));
  }
  lister = rejoined();
  lister.reset();
  lister = rejoined();

  agent->process().signal(SIGTERM);
  CHECK(agent->process().wait(Clock::now() + 10s) == 0);
  CHECK(!has(fmt::format("{}", fmt::join(list_directory(folder()), " ")), "berth-"));
}

TEST_CASE_FIXTURE(Offering, "what another plugin offers is refused, with a finding") {
  AllocatableReply theirs;
  podresources::ContainerDevices& device = *theirs.add_devices();
  device.set_resource_name("nvidia.com/gpu");
  device.add_device_ids(demo::Machine::gpu_uuid(0));
  node.kubelet().set_allocatable(theirs);
  launch("[{name: example.com/gpu}]");
  CHECK(Lister(registration("example.com/gpu")).sees(kAllGpus.substr(kAllGpus.find(' ') + 1)));
  REQUIRE(eventually([&] { return has(summary(agent->node()), "device_offer_refused"); }));
  CHECK(has(agent->node().findings(0).message(),
            "0000:04:00.0: already offered or held as nvidia.com/gpu"));
}

TEST_CASE_FIXTURE(Offering, "a plugin that takes our name is neither overwritten nor cut off") {
  launch("[{name: nvidia.com/gpu}]");
  const std::string socket = registration("nvidia.com/gpu");
  const Lister lister(socket);
  REQUIRE(lister.sees(kAllGpus));
  const FileIdentity before = must(identify(socket));
  AllocatableReply theirs;
  podresources::ContainerDevices& device = *theirs.add_devices();
  device.set_resource_name("nvidia.com/gpu");
  device.add_device_ids("0");  // It could be any of them.
  node.kubelet().set_allocatable(theirs);
  REQUIRE(eventually([&] { return has(summary(agent->node()), "device_offer_refused"); }));
  agent->wait_for_read("device_plugin");
  CHECK(has(allocate(socket, {kGpus[3]}), "has no device"));
  CHECK(lister.sees(kAllGpus));
  CHECK(must(identify(socket)) == before);

  // The other has left: the kubelet calls here with its ids, and keeps them until it gets a list.
  CHECK(has(allocate(socket, {"0"}), "has no device"));
  CHECK(lister.sees(""));
}

TEST_CASE_FIXTURE(Offering, "the CDI kind is that of a spec, and the lack of one is a finding") {
  must(remove_file(root.path() + "/var/run/cdi/nvidia.yaml"));
  launch("[{name: example.com/gpu, pci_id: '10de:2330'}]");
  const std::string socket = registration("example.com/gpu");
  const Lister lister(socket);
  CHECK(eventually([&] { return summary(agent->node()) == "cdi_spec_missing warning "; }));
  CHECK(lister.sees(kAllGpus));
  std::string devices;
  for (int gpu = 0; gpu < 4; ++gpu)
    devices += R"({"name": ")" + demo::Machine::gpu_uuid(gpu) + R"("},)";
  write_tree(root.path(), {{"etc/cdi/a.json", R"({"kind": "example.com/own", "devices": [)" +
                                                  devices + R"({"name": "all"}]})"},
                           {"etc/cdi/broken.yaml", "kind: ["}});
  CHECK(eventually([&] { return summary(agent->node()).empty(); }));
  CHECK(allocate(socket, {kGpus[1]}).starts_with("example.com/own=" + demo::Machine::gpu_uuid(1)));
}

TEST_CASE_FIXTURE(Offering, "ids switch to UUIDs and back, and a share that is held keeps its id") {
  const auto by_uuid = [](int gpu) { return demo::Machine::gpu_uuid(gpu) + "::0000"; };
  const auto reload = [&](const std::string& ids) {
    configure("[{name: example.com/gpu, ids: " + ids + "}]");
    agent->process().signal(SIGHUP);
  };
  node.kubelet().set_list(pod_holding("example.com/gpu", kGpus[0]));
  launch("[{name: example.com/gpu}]");
  const std::string socket = registration("example.com/gpu");
  const Lister lister(socket);
  // The kubelet has granted this one, and has yet to list it.
  REQUIRE(has(allocate(socket, {kGpus[1]}), "nvidia.com/gpu="));
  reload("uuid");
  CHECK(lister.sees(kGpus[0] + "@0 " + kGpus[1] + "@0 " + by_uuid(2) + "@1 " + by_uuid(3) + "@1"));
  CHECK(has(allocate(socket, {by_uuid(0)}), "has no device"));
  CHECK(has(allocate(socket, {by_uuid(1)}), "has no device"));
  // It may still have the earlier list.
  CHECK(has(allocate(socket, {kGpus[2]}), "nvidia.com/gpu=" + demo::Machine::gpu_uuid(2)));
  CHECK_FALSE(has(allocate(socket, {by_uuid(2)}), "nvidia.com/gpu="));

  node.kubelet().set_list(pod_holding("example.com/gpu", by_uuid(3)));
  agent->wait_for_read();
  CHECK(agent->node().pods(0).containers(0).devices(0).pci_address() == "0001:05:00.0");
  reload("pci-address");
  CHECK(lister.sees(kGpus[0] + "@0 " + kGpus[1] + "@0 " + kGpus[2] + "@1 " + by_uuid(3) + "@1"));
  CHECK_FALSE(has(summary(agent->node()), "device_offer_refused"));
}

TEST_CASE_FIXTURE(Offering,
                  "a share switches ids when its pod has gone, though the checkpoint has it") {
  node.kubelet().set_list(pod_holding("example.com/gpu", kGpus[0]));
  DeviceCheckpoint checkpoint;
  checkpoint.entries["uid"]["main"] = {{.resource = "example.com/gpu", .id = kGpus[0]}};
  write_tree(folder(), {{kDeviceCheckpointName, to_json(checkpoint)}});
  launch("[{name: example.com/gpu, ids: uuid}]");
  const Lister lister(registration("example.com/gpu"));
  const auto by_uuid = [](int gpu) { return demo::Machine::gpu_uuid(gpu) + "::0000"; };
  const std::string others = "@0 " + by_uuid(1) + "@0 " + by_uuid(2) + "@1 " + by_uuid(3) + "@1";
  CHECK(lister.sees(kGpus[0] + others));
  node.kubelet().set_list(pods_named({"another"}));
  CHECK(lister.sees(by_uuid(0) + others));
}

TEST_CASE_FIXTURE(
    Offering, "after a boot, only what was ours before is offered ahead of the kubelet's lists") {
  must(node.kubelet().start(0s));
  launch("[{name: example.com/gpu}]");
  for (int i = 0; i < 3; ++i) agent->wait_for_read();
  CHECK(agent->metric(R"(berth_source_reads_total{source="device_plugin"})") == 0);
  write_tree(folder(),
             {{"kubelet_internal_checkpoint",
               R"({"Data": {"RegisteredDevices": {"example.com/gpu": ["0000:04:00.0::0"]}}})"}});
  CHECK(Lister(registration("example.com/gpu")).sees(kAllGpus));
  CHECK(agent->get("/readyz").status == 503);
}

TEST_CASE_FIXTURE(Offering, "a reload may not take away a device that is in use") {
  node.kubelet().set_list(pod_holding("example.com/gpu", "0000:04:00.0::1"));
  launch("[{name: example.com/gpu, shares: 2}]");
  const Lister lister(registration("example.com/gpu"));
  agent->wait_until_ready();
  configure("[{name: example.com/gpu}]");
  agent->process().signal(SIGHUP);
  REQUIRE(
      eventually([&] { return has(agent->log(), "would be taken away while ns/user uses it"); }));
  CHECK(agent->metric("berth_config_last_reload_successful") == 0);

  node.kubelet().set_list({});
  agent->wait_for_read();
  agent->process().signal(SIGHUP);
  CHECK(lister.sees(kAllGpus));
}

TEST_CASE("mistakes in devices are named") {
  const TemporaryDirectory folder;
  for (const auto& [devices, complaint] : {std::pair("[{name: gpu}]", "gpu"),
                                           {"[{name: a.io/gpu}, {name: a.io/gpu}]", "twice"},
                                           {"[{name: a.io/gpu, shares: 0}]", "shares"},
                                           {"[{name: a.io/gpu, policy: near}]", "closest"},
                                           {"[{name: a.io/gpu, pci_id: 2330}]", "2330"},
                                           {"[{name: a.io/gpu, pci_id: []}]", "expected a PCI id"},
                                           {"[{name: a.io/gpu, product: '('}]", "product"}}) {
    must(write_file(folder.path() + "/c.yaml", std::string("devices: ") + devices));
    const Output checked = berth({"config", "check", folder.path() + "/c.yaml"});
    CHECK_MESSAGE(checked.status == 1, devices);
    CHECK_MESSAGE(has(checked.out + checked.err, complaint), checked.out, checked.err);
  }
}

}  // namespace
}  // namespace berth::test
