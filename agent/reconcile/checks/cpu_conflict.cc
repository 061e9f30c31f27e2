#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "base/text.h"

namespace berth {
namespace {

bool in_conflict(const CpuHolder& a, const CpuHolder& b) {
  if (&a == &b || !a.cpus.intersects(b.cpus)) return false;
  // The containers of a pod with its own allocation may share it.
  if (a.pod == b.pod && !a.pod->pod_level.cpus.empty()) return false;
  // An unconfirmed pod may be gone, and its CPUs given to a new pod.
  return a.pod->unconfirmed == b.pod->unconfirmed;
}

}  // namespace

Findings find_cpu_conflict(const CheckInput& input) {
  const std::vector<CpuHolder> holders = cpu_holders(input.view);
  Findings found;
  for (const CpuHolder& holder : holders) {
    CpuSet shared;
    std::vector<std::string> others;
    bool both_run = false;
    for (const CpuHolder& other : holders) {
      if (!in_conflict(holder, other)) continue;
      shared |= holder.cpus & other.cpus;
      others.push_back(other.name());
      both_run = both_run || (holder.known_to_run() && other.known_to_run());
    }
    if (others.empty()) continue;
    found.push_back(
        {.severity = both_run ? Severity::kError : Severity::kWarning,
         .subject = ref_of(*holder.pod, holder.container),
         .message = fmt::format("The kubelet has also given its {} to {}.", name_cpus(shared),
                                name_some(others)),
         .remedy =
             both_run
                 ? "Recreate one of the pods. If it recurs, drain the node, stop the kubelet and "
                   "delete its cpu_manager_state."
                 : "Kubelets before 1.34 list finished pods: delete the pod that has finished. If "
                   "both run, recreate one."});
  }
  return found;
}

}  // namespace berth
