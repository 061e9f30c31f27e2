#include "fleet/status_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "agent/plan/in_force.h"
#include "agent/reconcile/gpu_use.h"

namespace berth::fleet {
namespace {

using Traits = StatusSummary::Traits;

// It must not depend on a trait, or the node that differs would be a kind of its own.
std::string kind_of(const NodeState& node) {
  constexpr const char* kInstanceType = "node.kubernetes.io/instance-type";
  const ApiNode* known = node.api_node();
  // k3s and RKE2 give every node their own name as its type.
  if (known != nullptr && known->labels.contains(kInstanceType)) {
    const std::string& type = known->labels.at(kInstanceType);
    if (type != "k3s" && type != "rke2") return printable(type);
  }
  const Topology& topology = *node.view->topology;
  const std::string cores = count_of(topology.cores.size(), "core");
  const auto gpu = std::ranges::find(topology.devices, DeviceKind::kGpu, &Device::kind);
  return gpu == topology.devices.end()
             ? cores
             : fmt::format("{}, GPU {:04x}:{:04x}", cores, gpu->vendor_id, gpu->product_id);
}

void add_layout(const Topology& topology, Traits& traits) {
  std::vector<std::size_t> cores;
  std::vector<std::ptrdiff_t> gpus;
  for (const NumaNode& node : topology.nodes) {
    cores.push_back(std::ranges::count_if(
        topology.cores, [&](const CpuSet& core) { return node.cpus.intersects(core); }));
    gpus.push_back(std::ranges::count_if(topology.devices, [&](const Device& device) {
      return device.kind == DeviceKind::kGpu && device.nodes.contains(node.id);
    }));
  }
  traits["cores by NUMA node"] = fmt::to_string(fmt::join(cores, "+"));
  traits["GPUs by NUMA node"] = fmt::to_string(fmt::join(gpus, "+"));
  traits["SMT"] = std::cmp_greater(topology.online.size(), topology.cores.size()) ? "on" : "off";
}

void add_policies(const NodeView& view, Traits& traits) {
  const KubeletSettings& kubelet = view.kubelet.settings;
  for (const auto& [name, value] : {std::pair("CPU policy", kubelet.cpu_policy),
                                    {"memory policy", kubelet.memory_policy},
                                    {"topology policy", kubelet.topology_policy},
                                    {"topology scope", kubelet.topology_scope}}) {
    if (value) traits[name] = *value;
  }
  if (kubelet.cpu_options) {
    std::vector<std::string> options;
    for (const auto& [name, value] : *kubelet.cpu_options) {
      if (kubelet.has_cpu_option(name)) options.push_back(name);
    }
    traits["CPU policy options"] =
        options.empty() ? "none" : fmt::to_string(fmt::join(options, " "));
  }
  traits["Berth's policy"] = view.enforcement.policy.empty() ? "none" : view.enforcement.policy;
}

// The slowest of each model, since machines of one kind need not have them at the same addresses.
void add_links(const NodeState& node, Traits& traits) {
  std::map<std::string, std::uint64_t> megabits;
  std::map<std::string, int> lanes;
  for (const Device& device : node.view->topology->devices) {
    const std::string model =
        fmt::format("{} {:04x}:{:04x}", device.kind == DeviceKind::kGpu ? "GPU" : "device",
                    device.vendor_id, device.product_id);
    if (device.megabits) {
      std::uint64_t& least = megabits.try_emplace(model, *device.megabits).first->second;
      least = std::min(least, *device.megabits);
    }
    if (node.readings.pci && node.readings.pci->links.contains(device.pci_address)) {
      const int width = node.readings.pci->links.at(device.pci_address).width;
      int& least = lanes.try_emplace(model, width).first->second;
      least = std::min(least, width);
    }
  }
  for (const auto& [model, speed] : megabits)
    traits["link speed of " + model] = fmt::format("{:g} Gb/s", static_cast<double>(speed) / 1000);
  for (const auto& [model, width] : lanes)
    traits["PCIe width of " + model] = fmt::format("x{}", width);
}

v1::FleetStatus::Row row_of(const SavedNode& saved) {
  const NodeView& view = *saved.state.view;
  v1::FleetStatus::Row row;
  row.set_kind(kind_of(saved.state));
  if (const std::optional<CpuSet> free = unassigned_cpus(view)) row.set_free_cpus(free->size());
  // CPUs and memory must be of one NUMA node, so this is the one with the most CPUs.
  const std::string cpu(kCpuResource);
  qrm::Room largest;
  for (const auto& [id, room] : room_on(saved.state, saved.config)) {
    const auto cpus_in = [&](const qrm::Room& one) { return one.contains(cpu) ? one.at(cpu) : 0; };
    if (cpus_in(room) != cpus_in(largest) ? cpus_in(room) > cpus_in(largest) : room > largest)
      largest = room;
  }
  row.mutable_largest_aligned_request()->insert(largest.begin(), largest.end());
  // Some GPUs are not in the topology, and are known only by their plugin's ids.
  std::set<std::string> gpus;
  for (const Device& device : view.topology->devices) {
    if (device.kind == DeviceKind::kGpu) gpus.insert(device.pci_address);
  }
  const std::vector<const DeviceRef*> free = free_gpus(view);
  for (const DeviceRef* gpu : free) gpus.insert(name_of_gpu(*gpu));
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef* gpu : gpus_of(view, container)) gpus.insert(name_of_gpu(*gpu));
  });
  row.set_gpus(gpus.size());
  row.set_free_gpus(free.size());
  for (const StrandedGpus& group : stranded_gpus(view))
    row.set_stranded_gpus(row.stranded_gpus() + group.gpus.size());
  return row;
}

// Nothing unless more than half of the nodes have one value.
const std::string* usual_value(const std::map<std::string, int>& counts) {
  int all = 0;
  for (const auto& [value, count] : counts) all += count;
  const auto most =
      std::ranges::find_if(counts, [&](const auto& entry) { return 2 * entry.second > all; });
  return most != counts.end() ? &most->first : nullptr;
}

}  // namespace

void StatusSummary::add(const std::string& node, const SavedNode& saved) {
  Traits traits;
  add_layout(*saved.state.view->topology, traits);
  add_policies(*saved.state.view, traits);
  add_links(saved.state, traits);
  v1::FleetStatus::Row row = row_of(saved);
  row.set_node(node);
  const std::lock_guard lock(mutex_);
  nodes_[node] = {std::move(row), std::move(traits)};
}

v1::FleetStatus StatusSummary::finish() {
  // By kind and trait, and then by value.
  std::map<std::pair<std::string, std::string>, std::map<std::string, int>> counts;
  for (const auto& [name, node] : nodes_) {
    for (const auto& [trait, value] : node.second) ++counts[{node.first.kind(), trait}][value];
  }
  v1::FleetStatus status;
  for (auto& [name, node] : nodes_) {
    v1::FleetStatus::Row& row = *status.add_nodes() = std::move(node.first);
    for (const auto& [trait, value] : node.second) {
      const std::string* usual = usual_value(counts[{row.kind(), trait}]);
      if (usual == nullptr || *usual == value) continue;
      v1::FleetStatus::Difference& difference = *row.add_differences();
      difference.set_trait(trait);
      difference.set_value(printable(value));
      difference.set_usual(printable(*usual));
    }
  }
  return status;
}

}  // namespace berth::fleet
