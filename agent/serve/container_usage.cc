#include "agent/serve/container_usage.h"

namespace berth {
namespace {

void add(const BytesByNode& more, const std::string& resource, ContainerUsage& entry) {
  for (const auto& [node, bytes] : more) {
    if (bytes > 0) entry.resident[resource][node] += bytes;
  }
}

std::optional<double> far_share(const Topology& topology, const ContainerUsage& entry) {
  NodeSet near;
  for (const DeviceRef& device : entry.container->devices)
    near |= device.nodes | topology.home_nodes(device.nodes);
  double total = 0;
  double far = 0;
  for (const auto& [resource, by_node] : entry.resident) {
    for (const auto& [node, bytes] : by_node) {
      total += static_cast<double>(bytes);
      if (is_valid_id(node) && !near.contains(node) &&
          !topology.home_nodes({node}).intersects(near)) {
        far += static_cast<double>(bytes);
      }
    }
  }
  return near.empty() || total == 0 ? std::nullopt : std::optional(far / total);
}

}  // namespace

std::vector<ContainerUsage> container_usage(const NodeState& state) {
  std::vector<ContainerUsage> entries;
  if (!state.readings.usage) return entries;
  for_each_container(*state.view, [&](const PodView& pod, const ContainerView& container) {
    const auto found = state.readings.usage->containers.find(container.id);
    if (!is_detailed(pod, container) || found == state.readings.usage->containers.end()) return;
    const Usage& usage = found->second;
    ContainerUsage entry{.pod = &pod, .container = &container, .usage = &usage};
    add(usage.anonymous, std::string(kMemoryResource), entry);
    add(usage.file, std::string(kMemoryResource), entry);
    for (const auto& [resource, bytes] : usage.hugepages) add(bytes, resource, entry);
    entry.far_from_devices = far_share(*state.view->topology, entry);
    entries.push_back(std::move(entry));
  });
  return entries;
}

}  // namespace berth
