#include "agent/reconcile/kubelet_join.h"

#include <algorithm>

#include "agent/reconcile/runtime_join.h"

namespace berth {
namespace {

// The checkpoint names pods by UID. Without the runtime there are no UIDs, so the pod is found by a
// container that has exactly the entry's CPUs.
PodView* owner_of(const std::string& uid, const std::map<std::string, CpuSet>& entry,
                  std::vector<PodView>& pods) {
  const auto found = std::ranges::find_if(pods, [&](const PodView& pod) {
    return pod.ref.uid.empty() ? fits_entry(pod, entry) : pod.ref.uid == uid;
  });
  return found == pods.end() ? nullptr : &*found;
}

void add_unlisted_cpus(const CpuCheckpoint& checkpoint, NodeView& view) {
  CpuSet listed;
  for (const PodView& pod : view.pods) listed |= pod.exclusive_cpus();
  for (const auto& [uid, entry] : checkpoint.entries) {
    CpuSet hidden;
    for (const auto& [name, cpus] : entry) hidden |= cpus - listed;
    if (hidden.empty()) continue;
    PodView* pod = owner_of(uid, entry, view.pods);
    if (pod != nullptr && !pod->is_active()) continue;
    if (pod != nullptr) pod->init_cpus = hidden;
    view.kubelet.unlisted_cpus |= hidden;
  }
}

// Given only an amount to reserve, the kubelet picks the CPUs itself.
std::optional<CpuSet> reserved_cpus_of(const KubeletReading& reading, const Topology& topology) {
  const auto& offered = reading.allocatable;
  if (reading.state.settings.reserved_cpus || !offered || offered->holdings.cpus.empty())
    return reading.state.settings.reserved_cpus;
  return topology.online - offered->holdings.cpus;
}

bool is_shared_pool_empty(const KubeletReading& reading, const NodeView& view) {
  if (const auto& checkpoint = reading.state.cpu_checkpoint)
    return checkpoint->policy == "static" && checkpoint->shared_pool.empty() &&
           !checkpoint->assigned_cpus().empty();
  if (!reading.allocatable || !view.kubelet.settings.has_cpu_option("strict-cpu-reservation"))
    return false;
  CpuSet free = reading.allocatable->holdings.cpus;
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) free -= pod.exclusive_cpus();
  }
  return free.empty() && !reading.allocatable->holdings.cpus.empty();
}

}  // namespace

void forget_listed_pool(const KubeletReading& reading, NodeView& view) {
  const auto& checkpoint = reading.state.cpu_checkpoint;
  const CpuSet pool = checkpoint ? checkpoint->shared_pool : CpuSet();
  const CpuSet reserved = reserved_cpus_of(reading, *view.topology).value_or(CpuSet());
  const CpuSet assigned = checkpoint ? checkpoint->assigned_cpus() : CpuSet();
  std::map<std::string, std::set<const PodView*>> listers;  // By list of CPUs.
  CpuSet once;
  CpuSet twice;  // In two different lists.
  int longest = 0;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (container.cpus.empty()) return;
    std::set<const PodView*>& pods = listers[container.cpus.str()];
    if (pods.empty()) {
      twice |= once & container.cpus;
      once |= container.cpus;
    }
    pods.insert(&pod);
    longest = std::max(longest, container.cpus.size());
  });
  // The checkpoint may be missing, or a moment newer than the list. The pool then has the reserved
  // CPUs, and is listed for several pods or has all that the others lack.
  const auto looks_like_pool = [&](const CpuSet& cpus) {
    const bool has_reserved = !reserved.empty() && cpus.includes(reserved);
    const bool is_repeated = listers.at(cpus.str()).size() > 1;
    const bool is_the_rest = once.includes(view.topology->online) && !cpus.intersects(twice);
    return has_reserved ? is_repeated || is_the_rest
                        : reserved.empty() && is_repeated && is_the_rest && cpus.size() == longest;
  };
  for (PodView& pod : view.pods) {
    for (ContainerView& container : pod.containers) {
      if (!container.cpus.empty() && !assigned.includes(container.cpus) &&
          (container.cpus == pool || looks_like_pool(container.cpus)))
        container.cpus = {};
    }
  }
}

void add_kubelet_state(const KubeletReading& reading, NodeView& view) {
  KubeletView& kubelet = view.kubelet;
  kubelet = {.known = true, .settling = reading.settling, .settings = reading.state.settings};
  // A kubelet whose checkpoint names another policy than its config does not start, so the
  // checkpoint is right even if the config has been edited since.
  if (const auto& cpu = reading.state.cpu_checkpoint) {
    kubelet.settings.cpu_policy = cpu->policy;
    if (!cpu->shared_pool.empty()) kubelet.shared_cpus = cpu->shared_pool;
    add_unlisted_cpus(*cpu, view);
  }
  if (const auto& memory = reading.state.memory_checkpoint) {
    kubelet.settings.memory_policy = memory->policy;
    kubelet.memory_groups = memory->groups();
  }
  kubelet.settings.reserved_cpus = reserved_cpus_of(reading, *view.topology);
  kubelet.shared_pool_is_empty = is_shared_pool_empty(reading, view);
}

}  // namespace berth
