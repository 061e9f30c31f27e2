#include "agent/placement/repairer.h"

#include <algorithm>

#include "agent/placement/arrival.h"
#include "base/status.h"
#include "providers/cgroup/pins.h"

namespace berth {
namespace {

bool has_drifted(const NodeView& view, const PodView& pod, const ContainerView& container) {
  return std::ranges::any_of(view.findings, [&](const Finding& finding) {
    return finding.kind.ends_with("_drift") && finding.subject.name == container.name &&
           finding.subject.pod.name == pod.ref.name &&
           finding.subject.pod.namespace_name == pod.ref.namespace_name;
  });
}

absl::StatusOr<bool> may_be_hooked(const NodeState& node, const PodView& pod,
                                   const ContainerView& container, RuntimeControl& runtime) {
  const auto listed = std::ranges::find(node.readings.runtime->pods, pod.ref, &RuntimePod::ref);
  if (listed == node.readings.runtime->pods.end()) return absl::NotFoundError("the pod has gone");
  ASSIGN_OR_RETURN(const RuntimeSpec spec,
                   runtime.describe(*listed, {.id = container.id, .name = container.name}));
  return is_hooked(spec, find_gift(spec, *node.view, true, std::nullopt), *node.view->topology);
}

}  // namespace

absl::Status apply_update(const Update& update, const Pin& before, const std::string& cgroup,
                          const CgroupTree& tree, RuntimeControl& runtime) {
  RETURN_IF_ERROR(runtime.update(update));
  if (tree.is_v1() && !update.pin.mems.empty() && !update.pin.mems.includes(before.mems))
    migrate_pages(tree, cgroup, before.mems, update.pin.mems);
  return absl::OkStatus();
}

std::vector<absl::Status> Repairer::run(const NodeState& node, const CgroupTree& tree,
                                        RuntimeControl& runtime, bool update_hooked) {
  const NodeView& view = *node.view;
  std::vector<absl::Status> results;
  if (!node.ready || view.kubelet.settling) return results;
  troubles_.clear();
  std::map<std::string, Retry> retries;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    const bool drifted = has_drifted(view, pod, container);
    if (!container.running() || !container.pinned() || container.placed_by_berth ||
        pod.unconfirmed || (!drifted && !retries_.contains(container.id)))
      return;
    const auto report = [&](std::string_view kind, std::string message, const char* remedy) {
      if (!message.empty())
        troubles_.push_back({.kind = std::string(kind),
                             .subject = ref_of(pod, &container),
                             .message = std::move(message),
                             .remedy = remedy});
    };
    const Pin wanted{.cpus = container.cpus & view.topology->online,
                     .mems = nodes_of(container.memory)};
    const auto actual = read_pin(tree, container.cgroup.path);
    Retry& retry = retries[container.id] = retries_[container.id];
    if (actual && (drifted || satisfies(*actual, wanted))) {
      const auto hooked = update_hooked || satisfies(*actual, wanted)
                              ? false
                              : may_be_hooked(node, pod, container, runtime);
      if (hooked.value_or(false)) {
        report("placement_blocked",
               "Its drift is not repaired: a runtime hook may have given it a GPU, which an update "
               "would take away.",
               "Restart the container.");
      } else if (hooked.ok() && retry.due(wanted, *actual, Clock::now())) {
        retry.sent(message_of(results.emplace_back(
            apply_update({container.id, wanted}, *actual, container.cgroup.path, tree, runtime))));
      }
    }
    report("placement_contested", retry.complaint(),
           "Find what else writes cpusets here, such as an NRI plugin or a tuning daemon.");
  });
  retries_ = std::move(retries);
  return results;
}

TimePoint Repairer::next_retry() const {
  TimePoint next = TimePoint::max();
  for (const auto& [id, retry] : retries_) next = std::min(next, retry.deadline());
  return next;
}

}  // namespace berth
