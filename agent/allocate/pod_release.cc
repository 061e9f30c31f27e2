#include "agent/allocate/pod_release.h"

#include <algorithm>

#include "agent/allocate/allocation_details.h"
#include "agent/allocate/placing.h"
#include "base/text.h"

namespace berth::allocate {
namespace {

// As long as an update may hang.
constexpr Duration kLongestMove = std::chrono::seconds(35);

bool has_all_cpus(const Context& context, const Placement& placed) {
  const std::shared_ptr<const KernelReading>& kernel = context.node.readings.kernel;
  if (!kernel || !placed.allocation.cpus.empty()) return false;
  const auto cgroup = kernel->cgroups.find(placed.allocation.owner.id);
  return cgroup != kernel->cgroups.end() && cgroup->second.cpus &&
         cgroup->second.cpus->includes(context.view().cpus_for_pods());
}

}  // namespace

void PodRelease::begin(Context& context, Release call) {
  Ledger& ledger = *context.ledger;
  Call waiting{.reply = std::move(call.reply), .deadline = context.now + kLongestMove};
  bool is_known = false;
  const auto mark = [&](const PodRef& pod) {
    if (!pod.may_be(*call.pod)) return false;
    ledger.released_pods().insert(pod.uid);
    is_known = true;
    return true;
  };
  // One that was refused starts on the shared pool at the kubelet's next try.
  std::erase_if(ledger.refused(), [&](const auto& refused) {
    const ContainerRef& container = refused.second.allocation.owner;
    if (!mark(container.pod)) return false;
    waiting.result.released.push_back(container.str());
    return true;
  });
  for (auto& [key, entry] : ledger.entries()) {
    if (!mark(entry.container().pod)) continue;
    entry.placed.failure.clear();
    entry.is_resumed = false;
    if (entry.placed.allocation.cpus.empty()) continue;
    if (ledger.is_immovable(entry) && entry.is_alive()) {
      waiting.result.to_restart.push_back(entry.container().str());
      continue;
    }
    move_to_shared_pool(ledger, entry, "berth release was run for its pod");
    if (entry.is_alive()) waiting.moving.push_back(entry.container());
  }
  if (!is_known) {
    context.reply(waiting.reply, has_no_placement(*call.pod));
    return;
  }
  ledger.changed();
  calls_.push_back(std::move(waiting));
}

void PodRelease::take(const Outcomes& outcomes) {
  using State = CpusetOutcome::State;
  for (Call& call : calls_) {
    for (const CpusetOutcome& outcome : outcomes.cpusets) {
      const ContainerRef& container = outcome.desired->container;
      // An exclusive pin is from before the release.
      if (outcome.desired->is_exclusive || outcome.state == State::kUpdating ||
          std::erase(call.moving, container) == 0)
        continue;
      if (outcome.state == State::kFailed)
        call.result.failed.push_back(container.str() + ": " + printable(outcome.error));
      else
        call.result.released.push_back(container.str());
    }
  }
}

void PodRelease::advance(Context& context) {
  std::erase_if(calls_, [&](Call& call) {
    if (!call.moving.empty() && !context.is_due(call.deadline)) return false;
    for (const ContainerRef& container : call.moving)
      call.result.failed.push_back(container.str() + ": it has yet to move; Berth keeps trying");
    context.reply(call.reply, std::move(call.result));
    return true;
  });
}

std::set<std::string> resume_pods(Ledger& ledger, const std::optional<PodRef>& pod) {
  std::set<std::string> names;
  std::set<std::string> uids;
  for (auto& [key, entry] : ledger.entries()) {
    const PodRef& own = entry.container().pod;
    if (!ledger.is_released(own) || (pod && !own.may_be(*pod))) continue;
    const bool is_shared = entry.placed.allocation.cpus.empty();
    entry.is_resumed = is_shared && !ledger.is_immovable(entry);
    if (is_shared && entry.pod)
      entry.outdated = how_it_is_outdated(ledger.engine(), *entry.pod, entry.placed.allocation);
    names.insert(own.str());
    uids.insert(own.uid);
  }
  if (std::erase_if(ledger.released_pods(),
                    [&](const std::string& uid) { return !pod || uids.contains(uid); }) > 0)
    ledger.note_new_room();
  return names;
}

absl::Status has_no_placement(const PodRef& pod) {
  return absl::NotFoundError("Berth has placed no container of " + excerpt(pod.str()));
}

absl::StatusOr<ReleaseResult> preview_release(const Context& context,
                                              const std::vector<Placement>& leftovers,
                                              const std::optional<PodRef>& pod) {
  ReleaseResult result;
  bool is_known = false;
  const auto consider = [&](const Placement& placed) {
    const ContainerRef& container = placed.allocation.owner;
    if (pod && !container.pod.may_be(*pod)) return;
    is_known = true;
    const bool stays_shared = pod && context.is_enforcing() && placed.allocation.cpus.empty();
    if (stays_shared || has_all_cpus(context, placed)) return;
    const bool may_update = !placed.has_gpu_hook || context.settings.update_gpu_containers;
    (may_update ? result.released : result.to_restart).push_back(container.str());
  };
  if (context.is_enforcing()) {
    for (const auto& [key, entry] : context.ledger->entries()) {
      if (entry.is_alive()) consider(entry.placed);
    }
    for (const auto& [key, placed] : context.ledger->refused()) {
      if (!pod || !placed.allocation.owner.pod.may_be(*pod)) continue;
      is_known = true;
      result.released.push_back(placed.allocation.owner.str());
    }
  } else if (!context.kubelet || context.kubelet_cpu_policy() != "static") {
    std::ranges::for_each(leftovers, consider);
  }
  if (pod && !is_known) return has_no_placement(*pod);
  return result;
}

}  // namespace berth::allocate
