// Finds exclusive CPUs that have eaten into what the kubelet must keep for others.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"

namespace berth {

Findings find_reserved_cpu_held(const CheckInput& input) {
  const CpuSet reserved = input.view.kubelet.settings.reserved_cpus.value_or(CpuSet());
  const auto is_partly_reserved = [&](const CpuSet& core) {
    return core.intersects(reserved) && !reserved.includes(core);
  };
  const char* remedy =
      std::ranges::any_of(input.view.topology->cores, is_partly_reserved)
          ? "Make reservedSystemCPUs a list of whole cores: where cores differ in width, the "
            "kubelet gives away a partly reserved one. Then drain the node, stop the kubelet, "
            "delete its cpu_manager_state and start it again."
          : "If reservedSystemCPUs has been changed, drain the node, stop the kubelet, delete its "
            "cpu_manager_state and start it again.";
  Findings found;
  for (const CpuHolder& holder : cpu_holders(input.view)) {
    if (holder.cpus.intersects(reserved) && holder.container != nullptr &&
        !holder.container->cpu_claim.empty()) {
      found.push_back(
          {.subject = ref_of(*holder.pod, holder.container),
           .message = fmt::format("The DRA driver dra.cpu has given it the reserved {}, on which "
                                  "the system's daemons run too.",
                                  name_cpus(holder.cpus & reserved)),
           .remedy =
               "Give the driver the same reserved CPUs as the kubelet, and recreate the pod."});
      continue;
    }
    // For Berth's own placements there is placement_outdated.
    if (!holder.cpus.intersects(reserved) ||
        (holder.container != nullptr && holder.container->placed_by_berth))
      continue;
    found.push_back(
        {.subject = ref_of(*holder.pod, holder.container),
         .message = fmt::format("The kubelet has given it the reserved {}, on which the system's "
                                "daemons run too.",
                                name_cpus(holder.cpus & reserved)),
         .remedy = remedy});
  }
  return found;
}

Findings find_shared_pool_empty(const CheckInput& input) {
  if (!input.view.kubelet.shared_pool_is_empty) return {};
  return {{.message = "The shared pool is empty: pods hold every CPU that is not reserved, and "
                      "strict-cpu-reservation keeps the others off the reserved ones. A container "
                      "without CPUs of its own now gets no cpuset, and may run on every CPU.",
           .remedy = kEmptyPoolRemedy}};
}

}  // namespace berth
