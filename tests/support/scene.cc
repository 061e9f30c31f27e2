#include "tests/support/scene.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "agent/daemon/sources.h"
#include "base/os/temporary_directory.h"
#include "protos/podresources.h"
#include "providers/hardware/hardware.h"
#include "tests/support/agent.h"

namespace berth::test {
namespace {

Topology load_machine() {
  const TemporaryDirectory folder;
  const std::string file = folder.path() + "/machine.xml";
  REQUIRE(write_file(file, Scene::kMachine.hwloc_xml()).ok());
  return load_topology({.xml_file = file}).value();
}

template <typename Reading>
std::shared_ptr<const Reading> copy(const Reading& reading) {
  return std::make_shared<const Reading>(reading);
}

template <typename Message>
void store_holdings(const Holdings& holdings, Message& message) {
  for (const int cpu : holdings.cpus) message.add_cpu_ids(cpu);
  for (const MemoryBlock& block : holdings.memory) {
    podresources::ContainerMemory& entry = *message.add_memory();
    entry.set_memory_type(block.type);
    entry.set_size(block.bytes);
    for (const int node : block.nodes) entry.mutable_topology()->add_nodes()->set_id(node);
  }
  for (const DeviceRef& device : holdings.devices) {
    podresources::ContainerDevices& entry = *message.add_devices();
    entry.set_resource_name(device.resource);
    entry.add_device_ids(device.id);
    for (const auto node : device.plugin_nodes) entry.mutable_topology()->add_nodes()->set_id(node);
  }
}

void store_claim(const ClaimedDevice& device, podresources::ContainerResources& container) {
  const auto& claims = container.dynamic_resources();
  if (claims.empty() || claims.rbegin()->claim_name() != device.claim)
    container.add_dynamic_resources()->set_claim_name(device.claim);
  podresources::ClaimResource& entry =
      *container.mutable_dynamic_resources()->rbegin()->add_claim_resources();
  entry.set_driver_name(device.driver);
  entry.set_pool_name(device.pool);
  entry.set_device_name(device.device);
  for (const std::string& name : device.cdi_names) entry.add_cdi_devices()->set_name(name);
}

}  // namespace

Scene::Scene() {
  static const Topology machine = load_machine();
  topology = machine;
  kubelet.pods.reserve(100);  // add() returns references into it.
  Holdings& offered = kubelet.allocatable.emplace().holdings;
  offered.cpus = topology.online;
  for (int node = 0; node < kMachine.nodes(); ++node) {
    offered.memory.push_back({.type = "memory", .bytes = 100 * kGiB, .nodes = {node}});
    offered.devices.insert(offered.devices.end(), {gpu(node), nic(node, 0), nic(node, 1)});
  }
}

Holdings& Scene::add(const std::string& name, const std::string& cpus) {
  const CpuSet assigned = test::cpus(cpus);
  kubelet.pods.push_back({.ref = {.namespace_name = "ns", .name = name},
                          .containers = {{.name = "main", .holdings = {.cpus = assigned}}}});
  runtime.pods.push_back(
      {.ref = {.namespace_name = "ns", .name = name, .uid = "uid-" + name},
       .sandbox_id = "sandbox-" + name,
       .ready = true,
       .created_ns = now.time_since_epoch().count(),
       .containers = {{.id = name, .name = "main", .state = ContainerState::kRunning}}});
  if (!assigned.empty()) kernel.cgroups[name].cpus = assigned;
  return kubelet.pods.back().containers[0].holdings;
}

void Scene::remove(const std::string& name) {
  std::erase_if(kubelet.pods, [&](const Pod& listed) { return listed.ref.name == name; });
  std::erase_if(runtime.pods, [&](const RuntimePod& running) { return running.ref.name == name; });
}

Pod& Scene::pod(const std::string& name) {
  return *std::ranges::find_if(kubelet.pods, [&](const Pod& one) { return one.ref.name == name; });
}

RuntimePod& Scene::runtime_pod(const std::string& name) {
  return *std::ranges::find_if(runtime.pods,
                               [&](const RuntimePod& one) { return one.ref.name == name; });
}

DeviceRef Scene::gpu(int node) {
  return {.resource = "example.com/gpu", .id = kMachine.gpu_address(node), .plugin_nodes = {node}};
}

DeviceRef Scene::nic(int node, int function) {
  return {.resource = "example.com/rdma",
          .id = kMachine.vf_address((2 * node) + function),
          .plugin_nodes = {node}};
}

Readings Scene::readings() const {
  KubeletReading sorted = kubelet;
  std::ranges::stable_sort(sorted.pods, {}, &Pod::ref);
  RuntimeReading by_uid = runtime;
  std::ranges::stable_sort(by_uid.pods, {}, [](const RuntimePod& pod) { return pod.ref.uid; });
  return {.hardware = copy(topology),
          .gpu = copy(drivers),
          .nvml = copy(nvml),
          .kubelet = copy(sorted),
          .runtime = copy(by_uid),
          .kernel = copy(kernel),
          .usage = copy(usage),
          .pci = copy(pci),
          .api = api ? copy(*api) : nullptr};
}

void Scene::write_snapshot(const std::string& folder) const {
  Scene whole = *this;
  for (Pod& pod : whole.kubelet.pods) {
    podresources::PodResources message;
    message.set_namespace_(pod.ref.namespace_name);
    message.set_name(pod.ref.name);
    for (const Container& container : pod.containers) {
      podresources::ContainerResources& entry = *message.add_containers();
      entry.set_name(container.name);
      store_holdings(container.holdings, entry);
      for (const ClaimedDevice& device : container.holdings.claims) store_claim(device, entry);
    }
    pod.wire = message.SerializeAsString();
  }
  podresources::AllocatableResourcesResponse offered;
  store_holdings(kubelet.allocatable->holdings, offered);
  whole.kubelet.allocatable->wire = offered.SerializeAsString();
  for (auto& [id, cgroup] : whole.kernel.cgroups) cgroup.path = "/kubepods/" + id;
  must(write_snapshot_folder(
      folder, print_snapshot(snapshot_files(), whole.readings(), kMachine.hwloc_xml())));
}

std::string Scene::lasting_and_in_snapshot() {
  std::string summary = lasting();
  const TemporaryDirectory folder;
  write_snapshot(folder.path());
  const Output output = berth({"check", "--from", folder.path(), "-o", "json"});
  REQUIRE_MESSAGE(output.status < 2, output.err);
  const auto found = nlohmann::json::parse(output.out)["findings"];
  REQUIRE_MESSAGE(found.size() == view().findings.size(), output.out);
  for (std::size_t i = 0; i < found.size(); ++i) {
    CHECK(found[i]["severity"] == name_of(view().findings[i].severity));
    CHECK(found[i]["message"] == view().findings[i].message);
  }
  return summary;
}

void Scene::read(Duration after) {
  now += after;
  const Readings readings = this->readings();
  for_each_source([&](Source source, std::string_view, auto) {
    if (!silent.contains(source))
      reconciler.step(
          Observation{.source = source, .began = now, .readings = readings, .valid_for = 24h}, now);
  });
}

void Scene::fail(Source source, Duration after) {
  now += after;
  reconciler.step(Observation{.source = source,
                              .began = now,
                              .status = absl::UnavailableError("down"),
                              .valid_for = 24h},
                  now);
}

std::string Scene::findings(Duration after) {
  read(after);
  std::string text;
  for (const Finding& finding : view().findings) {
    CHECK_FALSE(finding.message.empty());
    CHECK_FALSE(finding.remedy.empty());
    text +=
        (text.empty() ? "" : "; ") + finding.kind + ' ' + std::string(name_of(finding.severity));
    if (!finding.subject.pod.name.empty()) text += ' ' + finding.subject.pod.name;
  }
  return text;
}

std::string Scene::lasting() {
  read();
  return findings(10min);
}

}  // namespace berth::test
