#include "tests/simulation/world.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"

namespace berth::test {
namespace {

void describe_gpu(const Device& gpu, podresources::ContainerDevices& entry) {
  entry.set_resource_name(kGpu);
  entry.add_device_ids(gpu.pci_address);
  entry.mutable_topology()->add_nodes()->set_id(gpu.nodes.first());
}

}  // namespace

RuntimeSpec TruePod::spec() const {
  return {.ref = {.pod = {.namespace_name = "ns", .name = name, .uid = uid},
                  .name = "main",
                  .id = container_id},
          .sandbox_id = 's' + uid,
          .state = state,
          .cgroup = fmt::format("/kubepods/{}pod{}/{}", is_guaranteed() ? "" : "burstable/", uid,
                                container_id),
          .shares = milli * 1024 / 1000,
          .quota = stored.quota.value_or(0),
          .period = 100'000,
          .memory_limit = kGiB,
          .stored = stored,
          .has_nvidia_variable = false,
          .has_nvidia_device_file = !gpu.empty()};
}

World::World(const Shape& shape, bool pins)
    : topology(std::make_shared<const Topology>(make_topology(shape))),
      reserved(CpuSet::range(0, shape.threads - 1)),
      kubelet_pins(pins) {}

CpuSet World::shared_pool() const {
  CpuSet pool = topology->online;
  for (const auto& [name, pod] : pods) {
    if (!pod.is_finished()) pool -= pod.promised;
  }
  return pool;
}

TruePod* World::admit(const std::string& name, Dice& dice) {
  TruePod pod{.name = name,
              .uid = fmt::format("{:08x}-0000-4000-8000-000000000000", ++serial),
              .created_ns = serial,
              .milli = dice.chance(50) ? 1000 * dice.roll(1, 8) : 250};
  if (dice.chance(30)) {
    for (const Device& device : topology->devices) {
      const auto holds_it = [&](const auto& other) {
        return !other.second.is_finished() && other.second.gpu == device.pci_address;
      };
      if (device.kind == DeviceKind::kGpu && std::ranges::none_of(pods, holds_it))
        pod.gpu = device.pci_address;
    }
  }
  if (kubelet_pins && pod.is_guaranteed()) {
    for (const int cpu : shared_pool() - reserved) {
      if (pod.promised.size() < pod.milli / 1000) pod.promised.insert(cpu);
    }
    if (pod.promised.size() < pod.milli / 1000) return nullptr;
  }
  recreate(pod);
  return &(pods[name] = pod);
}

void World::recreate(TruePod& pod) {
  pod.container_id = fmt::format("{:064x}", ++serial);
  pod.state = ContainerState::kCreated;
  pod.cgroup = {.cpus = pod.promised.empty() ? shared_pool() : pod.promised,
                .mems = topology->node_ids(),
                .quota = pod.is_guaranteed() ? pod.milli * 100 : kNoQuota};
  pod.stored = {.quota = std::max<std::int64_t>(*pod.cgroup.quota, 0)};
}

void World::tend_shared_pool() {
  const CpuSet pool = shared_pool();
  for (auto& [name, pod] : pods) {
    if (kubelet_pins && pod.promised.empty()) pod.cgroup.cpus = pool;
  }
}

TruePod* World::find_live(const std::string& container_id) {
  for (auto& [name, pod] : pods) {
    if (pod.container_id == container_id && !pod.is_finished()) return &pod;
  }
  return nullptr;
}

podresources::ListPodResourcesResponse World::list(Dice& dice, int percent) const {
  podresources::ListPodResourcesResponse reply;
  for (const auto& [name, pod] : pods) {
    if (pod.is_finished() || !dice.chance(percent)) continue;
    podresources::PodResources& entry = *reply.add_pod_resources();
    entry.set_namespace_("ns");
    entry.set_name(name);
    podresources::ContainerResources& container = *entry.add_containers();
    container.set_name("main");
    for (const int cpu : pod.promised) container.add_cpu_ids(cpu);
    if (!pod.gpu.empty()) describe_gpu(*topology->find_device(pod.gpu), *container.add_devices());
    const int last = reply.pod_resources_size() - 1;
    reply.mutable_pod_resources()->SwapElements(last, dice.roll(0, last));
  }
  return reply;
}

podresources::AllocatableResourcesResponse World::allocatable() const {
  podresources::AllocatableResourcesResponse reply;
  for (const int cpu : kubelet_pins ? topology->online - reserved : CpuSet())
    reply.add_cpu_ids(cpu);
  for (const Device& device : topology->devices) {
    if (device.kind == DeviceKind::kGpu) describe_gpu(device, *reply.add_devices());
  }
  return reply;
}

DeviceCheckpoint World::device_checkpoint() const {
  DeviceCheckpoint checkpoint;
  for (const auto& [name, pod] : pods) {
    if (!pod.gpu.empty()) checkpoint.entries[pod.uid]["main"] = {{.resource = kGpu, .id = pod.gpu}};
  }
  return checkpoint;
}

RuntimeReading World::listing(Dice& dice, int percent) const {
  RuntimeReading reading{.socket = "simulated", .runtime = runtime};
  for (const auto& [name, pod] : pods) {
    if (!dice.chance(percent)) continue;
    const RuntimeSpec spec = pod.spec();
    reading.pods.push_back({.ref = {.namespace_name = "ns", .name = name, .uid = pod.uid},
                            .sandbox_id = spec.sandbox_id,
                            .ready = !pod.is_finished(),
                            .created_ns = pod.created_ns,
                            .containers = {{.id = spec.ref.id,
                                            .name = "main",
                                            .state = pod.state,
                                            .cgroup = spec.cgroup,
                                            .grace = Duration()}}});
  }
  std::ranges::sort(reading.pods, {}, [](const RuntimePod& pod) { return pod.ref.uid; });
  return reading;
}

KernelReading World::cgroups() const {
  KernelReading reading;
  for (const auto& [name, pod] : pods) {
    if (pod.state == ContainerState::kRunning)
      reading.cgroups[pod.container_id] = {
          .path = pod.spec().cgroup, .cpus = pod.cgroup.cpus, .mems = pod.cgroup.mems};
  }
  return reading;
}

}  // namespace berth::test
