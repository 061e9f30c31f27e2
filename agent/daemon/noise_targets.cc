#include "agent/daemon/noise_targets.h"

#include <algorithm>

#include "agent/daemon/own_affinity.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "base/os/files.h"

namespace berth {
namespace {

std::string cgroup_of(const CpuHolder& holder) {
  if (holder.container != nullptr) return holder.container->cgroup.path;
  const auto& containers = holder.pod->containers;
  const auto known = std::ranges::find_if(
      containers, [](const ContainerView& one) { return !one.cgroup.path.empty(); });
  return known != containers.end() ? parent_of(known->cgroup.path) : "";
}

}  // namespace

std::vector<NoiseTarget> noise_targets(const NodeView& view) {
  std::vector<NoiseTarget> targets;
  const bool knows_what_runs = !knows_no_uid(view);
  for (const CpuHolder& holder : cpu_holders(view)) {
    if ((knows_what_runs && !holder.known_to_run()) || !view.topology->online.includes(holder.cpus))
      continue;
    targets.push_back({.name = holder.noise_key(),
                       .cpus = holder.cpus,
                       .cgroup = cgroup_of(holder),
                       .devices = holder.devices()});
  }
  return targets;
}

NoiseQuestion noise_question(const NodeView& view, double least_lost_share) {
  NoiseQuestion question{.targets = noise_targets(view), .least_lost_share = least_lost_share};
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    question.names[pod.ref.uid] = pod.ref.str();
    question.names[container.id] = ref_of(pod, &container).str();
  });
  question.names.erase("");
  return question;
}

void keep_thread_off_exclusive_cpus(const NodeView& view) {
  keep_thread_off(cpus_kept_quiet(view),
                  view.topology->online - view.topology->isolated.value_or(CpuSet()));
}

}  // namespace berth
