#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"

namespace berth {
namespace {

std::string_view cpu_claim_of(const CpuHolder& holder) {
  return holder.container != nullptr ? holder.container->cpu_claim : std::string_view();
}

// The containers of a pod with its own allocation may share it, and so may those of one claim.
bool may_share(const CpuHolder& a, const CpuHolder& b) {
  return &a == &b || (a.pod == b.pod && !a.pod->pod_level.cpus.empty()) ||
         (!cpu_claim_of(a).empty() && cpu_claim_of(a) == cpu_claim_of(b));
}

}  // namespace

Findings find_cpu_conflict(const CheckInput& input) {
  std::vector<CpuHolder> holders = cpu_holders(input.view);
  // Those that run come first, so that they are among the few that are kept for a CPU.
  std::ranges::stable_partition(holders, &CpuHolder::known_to_run);
  // An unconfirmed pod may be gone, and its CPUs given to a new pod.
  HoldersByCpu confirmed;
  HoldersByCpu unconfirmed;
  for (const CpuHolder& holder : holders)
    (holder.pod->unconfirmed ? unconfirmed : confirmed).add(holder);
  Findings found;
  for (const CpuHolder& holder : holders) {
    const HoldersByCpu& alike = holder.pod->unconfirmed ? unconfirmed : confirmed;
    std::vector<const CpuHolder*> others = alike.of(holder.cpus);
    std::erase_if(others, [&](const CpuHolder* other) { return may_share(holder, *other); });
    CpuSet shared;
    for (const CpuHolder* other : others) shared |= holder.cpus & other->cpus;
    const bool both_run =
        holder.known_to_run() && std::ranges::any_of(others, &CpuHolder::known_to_run);
    if (others.empty()) continue;
    found.push_back(
        {.severity = both_run ? Severity::kError : Severity::kWarning,
         .subject = ref_of(*holder.pod, holder.container),
         .message =
             fmt::format("{} has also given its {} to {}.",
                         cpu_claim_of(holder).empty() ? "The kubelet" : "The DRA driver dra.cpu",
                         name_cpus(shared), name_holders(others, alike.has_more(shared))),
         .remedy =
             both_run
                 ? "Recreate one of the pods. If it recurs, drain the node, stop the kubelet and "
                   "delete its cpu_manager_state."
                 : "Kubelets before 1.34 list finished pods: delete the pod that has finished. If "
                   "both run, recreate one."});
    if (!cpu_claim_of(holder).empty())
      found.back().remedy = "Recreate one of the pods, and read the driver's log.";
  }
  return found;
}

}  // namespace berth
