#include "agent/reconcile/checks/cpu_holders.h"

namespace berth {

std::vector<CpuHolder> cpu_holders(const NodeView& view) {
  std::vector<CpuHolder> holders;
  for (const PodView& pod : view.pods) {
    if (!pod.is_active()) continue;
    CpuSet pool = pod.pod_level.cpus;
    for (const ContainerView& container : pod.containers) {
      if (container.cpus.empty()) continue;
      holders.push_back({.pod = &pod, .container = &container, .cpus = container.cpus});
      pool -= container.cpus;
    }
    if (!pool.empty()) holders.push_back({.pod = &pod, .cpus = pool});
  }
  return holders;
}

}  // namespace berth
