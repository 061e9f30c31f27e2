#include "agent/reconcile/hami_join.h"

#include <algorithm>

namespace berth {
namespace {

// HAMi's ids are "GPU-<uuid>-<n>". A pod can write the annotation itself, so it counts only for
// them.
bool is_hami_share(const DeviceRef& device) {
  return device.id.starts_with("GPU-") && device.id.size() > kGpuUuidLength &&
         device.id[kGpuUuidLength] == '-';
}

bool holds_hami_share(const ContainerView& container) {
  return std::ranges::any_of(container.devices, is_hami_share);
}

// `gpu` is null if the real one cannot be told.
void point_at(const Device* gpu, DeviceRef& device) {
  if (gpu != nullptr && gpu->pci_address == device.pci_address) return;
  device.is_swapped = true;
  device.pci_address = gpu != nullptr ? gpu->pci_address : "";
  device.nodes = gpu != nullptr ? gpu->nodes : NodeSet();
}

// The annotation and the kubelet's list both have the containers in the order of the pod's spec.
void apply_annotation(std::vector<std::vector<std::string>> lists, const DeviceIndex& index,
                      PodView& pod) {
  std::vector<ContainerView*> holders;
  for (ContainerView& container : pod.containers) {
    if (holds_hami_share(container)) holders.push_back(&container);
  }
  // Init containers come first in the annotation, and the kubelet does not list them.
  if (lists.size() > holders.size()) lists.erase(lists.begin(), lists.end() - std::ssize(holders));
  const bool is_clear = lists.size() == holders.size();
  for (std::size_t i = 0; i < holders.size(); ++i) {
    std::size_t next = 0;
    for (DeviceRef& device : holders[i]->devices) {
      if (is_hami_share(device))
        point_at(is_clear && next < lists[i].size() ? index.resolve(lists[i][next++]) : nullptr,
                 device);
    }
  }
}

}  // namespace

void join_hami(const Readings& readings, const DeviceIndex& index, NodeView& view) {
  std::map<PodName, const ApiPod*> in_api;
  if (readings.api) {
    for (const ApiPod& pod : readings.api->pods) {
      if (!pod.annotation_facts.hami_gpus.empty()) in_api[name_of_pod(pod.spec)] = &pod;
    }
  }
  for (PodView& pod : view.pods) {
    if (std::ranges::none_of(pod.containers, holds_hami_share)) continue;
    const auto known = in_api.find(name_of_pod(pod));
    const RuntimePod* listed = readings.runtime ? readings.runtime->find_pod(pod.ref.uid) : nullptr;
    if (known != in_api.end() && known->second->spec.ref.may_be(pod.ref))
      apply_annotation(known->second->annotation_facts.hami_gpus, index, pod);
    else if (listed != nullptr && !listed->annotation_facts.hami_gpus.empty())
      apply_annotation(listed->annotation_facts.hami_gpus, index, pod);
  }
}

}  // namespace berth
