#include "agent/reconcile/gpu_use.h"

#include <algorithm>
#include <set>

#include "model/dra_drivers.h"

namespace berth {
namespace {

// With less than this, a NUMA node has no memory left for a pod that uses a GPU.
constexpr std::uint64_t kLeastUsefulMemory = kGiB;

bool is_gpu(const NodeView& view, const DeviceRef& device) {
  const Device* hardware = view.hardware_of(device);
  return (hardware != nullptr && hardware->kind == DeviceKind::kGpu) ||
         (device.from_dra ? dra_driver(device.resource).gives == DraDriver::Gives::kGpus
                          : is_gpu_resource(device.resource));
}

bool has_run_out_of_memory(const NodeView& view, const NodeSet& nodes) {
  std::uint64_t assigned = 0;
  std::uint64_t left = 0;
  for (const NumaResource& row : view.resources) {
    if (row.resource != kMemoryResource || !row.node || !nodes.contains(*row.node)) continue;
    const std::uint64_t all = row.allocatable.value_or(row.capacity.value_or(0));
    assigned += row.assigned.value_or(0);
    left += all - std::min(all, row.assigned.value_or(0));
  }
  return assigned > 0 && left < kLeastUsefulMemory;
}

}  // namespace

std::optional<CpuSet> unassigned_cpus(const NodeView& view) {
  const KubeletSettings& kubelet = view.kubelet.settings;
  const Topology& topology = *view.topology;
  const bool berth_pins =
      view.enforcement.mode == Mode::kEnforce && !view.enforcement.policy.empty();
  CpuSet free;
  if (view.allocatable && !view.allocatable->holdings.cpus.empty())
    free = view.allocatable->holdings.cpus;
  else if (berth_pins)  // Where nothing is reserved, Berth keeps the first core.
    free = view.cpus_for_pods() -
           kubelet.reserved_cpus.value_or(topology.whole_cores({view.cpus_for_pods().first()}));
  else
    return std::nullopt;
  free -= view.kubelet.unlisted_cpus;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    free -= pod.pod_level.cpus | container.cpus;
    if (container.placed_by_berth) free -= container.placement->allocation.idle;
  });
  if (kubelet.has_cpu_option("full-pcpus-only"))
    free -= topology.whole_cores(topology.online - free);
  return free;
}

const std::string& name_of_gpu(const DeviceRef& gpu) {
  return gpu.pci_address.empty() ? gpu.id : gpu.pci_address;
}

std::vector<const DeviceRef*> gpus_of(const NodeView& view, const ContainerView& container) {
  std::vector<const DeviceRef*> gpus;
  std::set<std::string_view> seen;
  for (const DeviceRef& device : container.devices) {
    if (!device.is_uncertain && !seen.contains(name_of_gpu(device)) && is_gpu(view, device)) {
      seen.insert(name_of_gpu(device));
      gpus.push_back(&device);
    }
  }
  return gpus;
}

NodeSet home_nodes_of(const std::vector<const DeviceRef*>& gpus, const Topology& topology) {
  NodeSet nodes;
  for (const DeviceRef* gpu : gpus) nodes |= topology.home_nodes(gpu->nodes);
  return nodes;
}

std::vector<const DeviceRef*> free_gpus(const NodeView& view) {
  std::set<std::string_view> seen;
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (is_gpu(view, device)) seen.insert(name_of_gpu(device));
    }
  });
  std::vector<const DeviceRef*> gpus;
  for (const auto* offers : {&view.allocatable_devices, &view.dra_devices}) {
    for (const DeviceRef& device : *offers) {
      if (!device.healthy || seen.contains(name_of_gpu(device)) || !is_gpu(view, device)) continue;
      seen.insert(name_of_gpu(device));
      const Device* hardware = view.hardware_of(device);
      if (hardware == nullptr || hardware->gpu.health != Health::kUnhealthy)
        gpus.push_back(&device);
    }
  }
  return gpus;
}

std::vector<StrandedGpus> stranded_gpus(const NodeView& view) {
  const Topology& topology = *view.topology;
  std::vector<StrandedGpus> groups;
  for (const DeviceRef* gpu : free_gpus(view)) {
    const NodeSet homes = topology.home_nodes(gpu->nodes);
    if (homes.empty()) continue;
    auto group = std::ranges::find(groups, homes, &StrandedGpus::nodes);
    if (group == groups.end()) group = groups.insert(group, {.nodes = homes});
    group->gpus.push_back(gpu);
  }
  if (groups.empty()) return groups;
  const std::optional<CpuSet> free = unassigned_cpus(view);
  for (StrandedGpus& group : groups) {
    group.lacks_cpus = free && !topology.nodes_of(*free).intersects(group.nodes);
    group.lacks_memory = has_run_out_of_memory(view, group.nodes);
  }
  std::erase_if(groups, [](const auto& group) { return !group.lacks_cpus && !group.lacks_memory; });
  return groups;
}

}  // namespace berth
