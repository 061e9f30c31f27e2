#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "base/text.h"

namespace berth {
namespace {

const char* remedy_for_split_core(const CpuHolder& holder, bool has_full_pcpus_only) {
  if (holder.container != nullptr && !holder.container->cpu_claim.empty())
    return "Claim a multiple of a core's threads.";
  if (holder.container != nullptr && holder.container->placed_by_berth)
    return "Request a multiple of a core's threads, or use a policy that gives whole cores.";
  if (has_full_pcpus_only)
    return "Recreate the pod, and check that the kubelet's reserved CPUs are whole cores.";
  return "Request a multiple of a core's threads, and set the kubelet's CPU policy option "
         "full-pcpus-only.";
}

}  // namespace

Findings find_split_core(const CheckInput& input) {
  const NodeView& view = input.view;
  const bool promised = view.kubelet.settings.has_cpu_option("full-pcpus-only");
  const std::vector<CpuHolder> holders = cpu_holders(view);
  HoldersByCpu by_cpu;
  for (const CpuHolder& holder : holders) by_cpu.add(holder);
  std::vector<const PodView*> with_init_cpus;
  for (const PodView& pod : view.pods) {
    if (!pod.init_cpus.empty()) with_init_cpus.push_back(&pod);
  }
  Findings found;
  for (const CpuHolder& holder : holders) {
    CpuSet siblings = view.topology->whole_cores(holder.cpus) - holder.cpus;
    const bool is_berths = holder.container != nullptr && holder.container->placed_by_berth;
    if (is_berths) siblings -= holder.container->placement->allocation.idle;
    if (siblings.empty()) continue;
    std::vector<std::string> others;
    for (const CpuHolder* other : by_cpu.of(siblings)) {
      // An unconfirmed pod may be gone, and its CPUs given to a new pod.
      if (other->pod != holder.pod && other->pod->unconfirmed == holder.pod->unconfirmed)
        others.push_back(other->name());
    }
    for (const PodView* pod : with_init_cpus) {
      if (pod != holder.pod && pod->init_cpus.intersects(siblings))
        others.push_back("an init container of " + pod->ref.str());
    }
    // With a pod-level allocation, whole cores are guaranteed to the pod, not to each container.
    const bool broken = promised && !holder.pod->pod_level.cpus.includes(siblings);
    std::string message = fmt::format("It has {} but not the sibling {}",
                                      name_cpus(view.topology->whole_cores(siblings) & holder.cpus),
                                      name_cpus(siblings));
    if (!others.empty()) message += ", held by " + name_some(others);
    if (broken) message += ", although the kubelet has full-pcpus-only";
    found.push_back({.severity = broken || !others.empty() ? Severity::kWarning : Severity::kInfo,
                     .subject = ref_of(*holder.pod, holder.container),
                     .message = message + '.',
                     .remedy = remedy_for_split_core(holder, promised)});
  }
  return found;
}

}  // namespace berth
