#include "agent/reconcile/api_join.h"

namespace berth {

void join_api(const ApiReading& reading, NodeView& view) {
  if (!reading.kubelet_version.empty()) view.kubelet.settings.version = reading.kubelet_version;
  std::map<PodName, const ApiPod*> by_name;
  for (const ApiPod& pod : reading.pods) by_name[name_of_pod(pod.spec)] = &pod;
  for (PodView& pod : view.pods) {
    const auto found = by_name.find(name_of_pod(pod));
    if (found == by_name.end() || !found->second->spec.ref.may_be(pod.ref)) continue;
    const ApiPod& known = *found->second;
    pod.deleting = known.deletion_grace.has_value();
    pod.pod_requests = known.spec.pod_requests;
    for (ContainerView& container : pod.containers) {
      const ContainerSpec* spec = known.find_container(container.name);
      if (spec == nullptr) continue;
      container.role = spec->role;
      container.requests = spec->requests;
    }
  }
}

}  // namespace berth
