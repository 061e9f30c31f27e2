#include "agent/plan/running_pods.h"

#include <algorithm>

#include "agent/reconcile/preview.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

// The next best to the runtime's description: the API server's, or what the container holds.
PodSpec guess_requests(const Readings& readings, const PodView& pod,
                       const ContainerView& container) {
  const ApiPod* known = readings.api ? readings.api->find_pod(pod.ref.uid) : nullptr;
  if (const ContainerSpec* spec =
          known != nullptr ? known->find_container(container.name) : nullptr)
    return {.containers = {*spec}, .known_qos = known->spec.qos()};

  ContainerSpec spec;
  if (container.placement) spec.limits = container.placement->allocation.requests;
  if (!container.cpus.empty())
    spec.limits.try_emplace(std::string(kCpuResource), container.cpus.size());
  for (const MemoryBlock& block : container.memory)
    spec.limits.try_emplace(block.type, block.bytes);
  if (!spec.limits.contains(kMemoryResource)) spec.memory_unknown = "its limit is not known here";
  const QosClass likely = container.cpus.empty() ? QosClass::kBurstable : QosClass::kGuaranteed;
  return {.containers = {std::move(spec)},
          .has_pod_resources = !pod.pod_level.cpus.empty(),
          .known_qos = parse_qos_class(pod.qos_class).value_or(likely)};
}

void add_devices(const NodeView& view, const ContainerView& container, ContainerSpec& spec) {
  const auto is_device = [&](const auto& entry) {
    return is_device_resource(entry.first) || view.dra_drivers.contains(entry.first);
  };
  std::erase_if(spec.requests, is_device);
  std::erase_if(spec.limits, is_device);
  for (const DeviceRef& device : container.devices) {
    const bool says_nothing = device.from_dra && (device.is_uncertain || device.nodes.empty());
    if (!is_cpu_token(device) && !says_nothing)
      spec.given_devices[device.resource].insert(device.id);
  }
  for (const auto& [resource, ids] : spec.given_devices)
    spec.limits[resource] = Quantity(ids.size());
  if (view.kubelet.settings.topology_policy != "none")
    spec.steered_to = count_by_node(cpu_tokens_in(container.devices));
}

RunningContainer running_container(const NodeState& node, const PodView& pod,
                                   const ContainerView& container) {
  const Readings& readings = node.readings;
  RunningContainer running{
      .ref = ref_of(pod, &container),
      .is_described = readings.requests && readings.requests->pods.contains(container.id)};
  running.pod = running.is_described ? readings.requests->pods.at(container.id)
                                     : guess_requests(readings, pod, container);
  running.pod.ref = pod.ref;
  if (const RuntimePod* listed =
          readings.runtime ? readings.runtime->find_pod(pod.ref.uid) : nullptr)
    running.pod.labels = listed->labels;
  if (const ApiPod* known = readings.api ? readings.api->find_pod(pod.ref.uid) : nullptr)
    running.pod.has_pod_resources = known->spec.has_pod_resources;
  ContainerSpec& spec = running.pod.containers.front();
  spec.name = container.name;
  spec.id = container.id;
  if (kubelet_keeps_memory(node.view->kubelet.settings))
    spec.memory_unknown = "the kubelet's memory policy is not None";
  if (node.view->dra_drivers.contains(kMemoryDriver))
    spec.memory_unknown = "the DRA driver dra.memory pins memory";
  add_devices(*node.view, container, spec);
  return running;
}

}  // namespace

bool is_sandboxed(const NodeState& node, const PodView& pod) {
  const RuntimePod* listed =
      node.readings.runtime ? node.readings.runtime->find_pod(pod.ref.uid) : nullptr;
  return listed != nullptr && kind_of_handler(listed->handler) == HandlerKind::kSandbox;
}

std::vector<RunningContainer> running_containers(const NodeState& node) {
  std::vector<const PodView*> pods;
  for (const PodView& pod : node.view->pods) {
    if (pod.is_active() && !is_sandboxed(node, pod)) pods.push_back(&pod);
  }
  std::ranges::stable_sort(pods, {}, &PodView::created_ns);

  std::vector<RunningContainer> all;
  for (const PodView* pod : pods) {
    const auto first = std::ssize(all);
    // One that the kubelet lists is running, about to start, or keeps its place for a restart.
    for (const ContainerView& container : pod->containers)
      all.push_back(running_container(node, *pod, container));
    // Any one of its containers may be the one that shows pod-level resources.
    const auto shows_them = [](const RunningContainer& one) { return one.pod.has_pod_resources; };
    const bool has_pod_resources = std::any_of(all.begin() + first, all.end(), shows_them);
    for (auto one = all.begin() + first; one != all.end(); ++one)
      one->pod.has_pod_resources = has_pod_resources;
  }
  return all;
}

}  // namespace berth
