#include "agent/reconcile/hami_join.h"

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

// HAMi's ids are "GPU-<uuid>-<n>". A pod can write the annotation itself, so it counts only for
// them.
bool is_hami_share(const DeviceRef& device) {
  return device.id.starts_with("GPU-") && device.id.size() > kGpuUuidLength &&
         device.id[kGpuUuidLength] == '-';
}

// `gpu` is null if the real one cannot be told.
void point_at(const Device* gpu, DeviceRef& device) {
  if (gpu != nullptr && gpu->pci_address == device.pci_address) return;
  device.is_swapped = true;
  device.pci_address = gpu != nullptr ? gpu->pci_address : "";
  device.nodes = gpu != nullptr ? gpu->nodes : NodeSet();
}

// The annotation and the kubelet's list both have the containers in the order of the pod's spec.
void apply_annotation(std::string_view annotation, const DeviceIndex& index, PodView& pod) {
  std::vector<ContainerView*> holders;
  for (ContainerView& container : pod.containers) {
    if (std::ranges::any_of(container.devices, is_hami_share)) holders.push_back(&container);
  }
  std::vector<std::vector<std::string_view>> lists = parse_hami_devices(annotation);
  if (lists.empty()) return;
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

std::vector<std::vector<std::string_view>> parse_hami_devices(std::string_view annotation) {
  std::vector<std::vector<std::string_view>> lists;
  for (const std::string_view container : split(annotation, ';')) {
    std::vector<std::string_view> uuids;
    for (const std::string_view device : split(container, ':')) {
      const std::string_view uuid = trim(device.substr(0, device.find(',')));
      if (!uuid.empty()) uuids.push_back(uuid);
    }
    if (!uuids.empty()) lists.push_back(std::move(uuids));
  }
  return lists;
}

void join_hami(const Readings& readings, const DeviceIndex& index, NodeView& view) {
  const std::string key(kHamiDevicesAnnotation);
  std::map<PodName, const PodSpec*> specs;
  if (readings.api) {
    for (const ApiPod& pod : readings.api->pods) {
      if (pod.spec.annotations.contains(key)) specs[name_of_pod(pod.spec)] = &pod.spec;
    }
  }
  for (PodView& pod : view.pods) {
    const auto spec = specs.find(name_of_pod(pod));
    const RuntimePod* listed = readings.runtime ? readings.runtime->find_pod(pod.ref.uid) : nullptr;
    if (spec != specs.end() && spec->second->ref.may_be(pod.ref))
      apply_annotation(spec->second->annotations.at(key), index, pod);
    else if (listed != nullptr && listed->annotations.contains(key))
      apply_annotation(listed->annotations.at(key), index, pod);
  }
}

}  // namespace berth
