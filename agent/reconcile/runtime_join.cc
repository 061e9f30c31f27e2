#include "agent/reconcile/runtime_join.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <unordered_map>

#include "model/cgroup_path.h"

namespace berth {
namespace {

bool has_container(const RuntimePod& pod, ContainerState state) {
  return std::ranges::count(pod.containers, state, &RuntimeContainer::state) > 0;
}

PodState state_of(const RuntimePod& pod) {
  if (pod.ready || has_container(pod, ContainerState::kRunning)) return PodState::kRunning;
  // A sandbox that failed to start is not ready either, but its pod still holds everything.
  return has_container(pod, ContainerState::kExited) ? PodState::kFinished : PodState::kUnknown;
}

Labels allowed(const Labels& all, const std::vector<Pattern>& patterns) {
  Labels some;
  for (const auto& entry : all) {
    if (matches_any(patterns, entry.first)) some.insert(entry);
  }
  return some;
}

void describe(const RuntimePod& known, const Readings& readings, const ReportSettings& settings,
              PodView& pod) {
  pod.ref.uid = known.ref.uid;
  pod.state = state_of(known);
  pod.created_ns = known.created_ns;
  pod.labels = allowed(known.labels, settings.labels);
  pod.annotations = allowed(known.annotations, settings.annotations);
  for (const RuntimeContainer& attempt : known.containers) {
    auto container = std::ranges::find(pod.containers, attempt.name, &ContainerView::name);
    if (container == pod.containers.end()) {
      if (attempt.state != ContainerState::kRunning) continue;
      container = pod.containers.insert(container, {.name = attempt.name, .listed = false});
    }
    container->id = attempt.id;
    container->state = attempt.state;
    container->cgroup.path = attempt.cgroup;
    container->asks_for_shared_cpus =
        known.annotation_facts.with_shared_cpus.contains(attempt.name);
    // A sandboxed container's work does not run in its cgroup.
    if (readings.kernel && container->running() &&
        kind_of_handler(known.handler) != HandlerKind::kSandbox) {
      const auto cgroup = readings.kernel->cgroups.find(attempt.id);
      if (cgroup != readings.kernel->cgroups.end()) container->cgroup = cgroup->second;
    }
    if (pod.qos_class.empty()) pod.qos_class = qos_class_of(container->cgroup.path);
  }
}

using RuntimePodsByName = std::unordered_map<PodName, const RuntimePod*, absl::Hash<PodName>>;

// Of several pods with one name, the kubelet lists the newest.
RuntimePodsByName latest_by_name(const RuntimeReading& runtime) {
  RuntimePodsByName latest(runtime.pods.size());
  for (const RuntimePod& pod : runtime.pods) {
    const RuntimePod*& best = latest[name_of_pod(pod)];
    const auto rank = [](const RuntimePod& one) {
      return std::pair(state_of(one) != PodState::kFinished, one.created_ns);
    };
    if (best == nullptr || rank(pod) > rank(*best)) best = &pod;
  }
  return latest;
}

// The kubelet lists a recreated pod before its sandbox exists, so for a while the runtime's pod of
// that name is the old one. For a pod with exclusive CPUs the checkpoint, which uses UIDs, reveals
// this.
bool is_successor(const PodView& pod, const RuntimePod& namesake, const Readings& readings,
                  const std::vector<PodView>& pods) {
  const auto& checkpoint = readings.kubelet->state.cpu_checkpoint;
  if (!checkpoint || pod.exclusive_cpus().empty()) return false;
  const auto own = checkpoint->entries.find(namesake.ref.uid);
  if (own != checkpoint->entries.end() && fits_entry(pod, own->second)) return false;
  return std::ranges::any_of(checkpoint->entries, [&](const auto& entry) {
    const auto fits = [&](const PodView& listed) { return fits_entry(listed, entry.second); };
    // An old kubelet also lists a finished pod whose CPUs have gone to another.
    return fits(pod) && std::ranges::count_if(pods, fits) == 1;
  });
}

}  // namespace

bool fits_entry(const PodView& pod, const std::map<std::string, CpuSet>& entry) {
  return std::ranges::any_of(pod.containers, [&](const ContainerView& container) {
    if (container.cpus.empty()) return false;
    const auto cpus = entry.find(container.name);
    return cpus != entry.end() && cpus->second == container.cpus;
  });
}

void join_runtime(const Readings& readings, const ReportSettings& settings, bool runtime_is_current,
                  std::vector<PodView>& pods) {
  const std::vector<RuntimePod>& known_pods = readings.runtime->pods;
  const RuntimePodsByName latest = latest_by_name(*readings.runtime);
  // A runtime with no pods at all may not be the kubelet's.
  if (runtime_is_current && !latest.empty() && readings.has_runtime_socket()) {
    std::erase_if(pods, [&](const PodView& pod) {
      if (!pod.unconfirmed) return false;
      const auto known = latest.find(name_of_pod(pod));
      return known == latest.end() || state_of(*known->second) == PodState::kFinished;
    });
  }

  std::vector<bool> is_joined(known_pods.size());
  for (std::size_t i = 0; i < pods.size(); ++i) {
    PodView& pod = pods[i];
    const auto known = latest.find(name_of_pod(pod));
    // When List has two of one name, nothing tells which is which.
    const bool has_namesake = (i > 0 && name_of_pod(pods[i - 1]) == name_of_pod(pod)) ||
                              (i + 1 < pods.size() && name_of_pod(pods[i + 1]) == name_of_pod(pod));
    if (known == latest.end() || has_namesake ||
        is_successor(pod, *known->second, readings, pods)) {
      continue;
    }
    describe(*known->second, readings, settings, pod);
    is_joined[known->second - known_pods.data()] = true;
  }

  for (const RuntimePod& known : known_pods) {
    if (is_joined[&known - known_pods.data()] || !has_container(known, ContainerState::kRunning))
      continue;
    PodView pod{.ref = known.ref, .listed = false};
    describe(known, readings, settings, pod);
    pods.insert(std::ranges::upper_bound(pods, name_of_pod(known), {}, name_of_pod<PodView>),
                std::move(pod));
  }
}

}  // namespace berth
