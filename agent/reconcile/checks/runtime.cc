// What the container runtime keeps Berth from seeing or doing.

#include "agent/reconcile/checks/check.h"

namespace berth {

Findings find_cgroup_missing(const CheckInput& input) {
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    // The Allocator reports those that Berth has placed.
    if (!container.running() || !container.pinned() || container.placed_by_berth ||
        container.cgroup.cpus)
      return;
    found.push_back({.subject = ref_of(pod, &container),
                     .instance = container.id,
                     .message = "The kubelet has pinned it, but it has no cgroup with processes of "
                                "its own, so whether the pin is in force is unknown.",
                     .remedy = "None is needed for a pod in a sandbox, such as gVisor or Kata."});
  });
  return found;
}

Findings find_runtime_unsupported(const CheckInput& input) {
  if (!input.readings.runtime || !input.readings.runtime->runtime.is_cri_dockerd()) return {};
  return {{.message = "The runtime is cri-dockerd, on which Berth observes, but neither enforces "
                      "nor repairs.",
           .remedy = "To have Berth change containers, move the node to containerd or CRI-O."}};
}

}  // namespace berth
