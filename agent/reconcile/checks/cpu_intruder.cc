#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

bool may_intrude(const PodView& pod, const ContainerView& container, const CpuHolder& holder) {
  if (name_of_pod(*holder.pod) != name_of_pod(pod)) return true;
  // An init container borrows its pod's CPUs, and a pod-level pool is there for all containers.
  return holder.pod == &pod && container.listed && holder.container != nullptr &&
         holder.container != &container;
}

const char* remedy_for_intruder(const NodeView& view) {
  if (view.dra_drivers.contains(kCpuDriver) && view.kubelet.settings.cpu_policy != "static")
    return "The DRA driver dra.cpu keeps other containers off claimed CPUs through NRI. Check that "
           "its plugin is connected to the runtime, and restart the container.";
  if (view.enforcement.mode == Mode::kEnforce)
    return "Berth moves it off those CPUs, unless a placement_blocked, placement_contested or "
           "container_unmanaged finding says why not.";
  return "Restart the container to reset its cpuset. If many intrude, look for failed CPU manager "
         "updates in the kubelet's log.";
}

}  // namespace

Findings find_cpu_intruder(const CheckInput& input) {
  std::vector<CpuHolder> holders = cpu_holders(input.view);
  // Until a container runs there is no one to disturb, and the kubelet may be slow to make room.
  std::erase_if(holders, [](const CpuHolder& holder) { return !holder.known_to_run(); });
  // Nothing keeps others off a leftover pin. pins_left says that once, for all of them.
  std::erase_if(holders, [](const CpuHolder& holder) {
    return holder.container != nullptr && holder.container->pin_is_leftover;
  });
  std::ranges::stable_sort(holders, {},
                           [](const CpuHolder& holder) { return holder.pod->created_ns; });
  CpuSet exclusive;
  HoldersByCpu by_cpu;
  for (const CpuHolder& holder : holders) {
    exclusive |= holder.cpus;
    by_cpu.add(holder);
  }
  const bool pool_is_empty = input.view.kubelet.shared_pool_is_empty;

  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    // A CPU that was given to both is a cpu_conflict.
    const CpuSet foreign = (container.cgroup.cpus.value_or(CpuSet()) & exclusive) - container.cpus;
    if (foreign.empty()) return;
    std::vector<const CpuHolder*> victims = by_cpu.of(foreign);
    std::erase_if(victims,
                  [&](const CpuHolder* one) { return !may_intrude(pod, container, *one); });
    CpuSet invaded;
    for (const CpuHolder* victim : victims) invaded |= victim->cpus & foreign;
    const bool has_nowhere_else = pool_is_empty && container.cpus.empty();
    if (victims.empty()) return;
    // The finding is pending anew when its oldest victim changes. Otherwise a stream of new pods,
    // each of whose CPUs the kubelet clears in time, would look like one lasting intrusion.
    found.push_back(
        {.subject = ref_of(pod, &container),
         .instance = container.id + ' ' + victims.front()->name(),
         .message = fmt::format("Its cgroup allows {}, exclusive to {}{}.", name_cpus(invaded),
                                name_holders(victims, by_cpu.has_more(invaded)),
                                has_nowhere_else ? ", because the shared pool is empty" : ""),
         .remedy = has_nowhere_else ? kEmptyPoolRemedy : remedy_for_intruder(input.view)});
  });
  return found;
}

}  // namespace berth
