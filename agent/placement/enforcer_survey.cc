// The part of a round that adopts and releases containers, by the runtime's lists.

#include <algorithm>

#include "agent/placement/enforcer.h"
#include "base/status.h"
#include "providers/hardware/available_memory.h"

namespace berth {
namespace {

using namespace std::chrono_literals;

WallTime creation_of(const RuntimeContainer& container) {
  return WallTime(std::chrono::nanoseconds(container.created_ns));
}

Duration age_of(const RuntimeContainer& container) {
  return std::max<Duration>(std::chrono::system_clock::now() - creation_of(container), 0s);
}

bool awaits_a_start(const NodeView& view) {
  return std::ranges::any_of(view.pods, [](const PodView& pod) {
    return pod.is_active() && !std::ranges::all_of(pod.containers, &ContainerView::running);
  });
}

}  // namespace

absl::Status Enforcer::survey(const Inputs& in, const KubeletGate::Verdict& verdict,
                              const CgroupTree& tree) {
  const RuntimeReading& listing = *in.node.readings.runtime;
  const TimePoint began = in.read_at(Source::kRuntime);
  const auto plugins = plugin_calls(*in.config);
  std::vector<Stranger> strangers;
  {
    const Turn turn(*this);
    placer_->take_listing(listing, [&](const RuntimePod& pod, const RuntimeContainer& container) {
      strangers.emplace_back(&pod, &container);
    });
    placer_->release_gone(
        listing, began, *in.node.view,
        [&](const std::string& cgroup) {
          return !cgroup.empty() && is_directory(tree.directory("cpuset", cgroup));
        },
        plugins.get());
    placer_->confirm_devices(*in.node.view, in.read_at(Source::kKubelet));
  }
  // All that are pinned already are taken in before any CPU is given out.
  ASSIGN_OR_RETURN(const std::vector<Arrival> unplaced,
                   meet(std::move(strangers), in, verdict, tree));

  Placer::Moment moment{.now = began, .usage = in.node.readings.usage, .plugins = plugins.get()};
  if (!unplaced.empty() || has_failures_)
    moment.available = read_available_memory(root_, *in.node.view->topology);
  for (const Arrival& arrival : unplaced) {
    const Turn turn(*this);
    placer_->adopt(arrival, moment);
  }
  for (bool more = has_failures_; more && !stopping_;) {
    const Turn turn(*this);
    more = placer_->retry_one(moment);
  }
  // Without NRI, only a listing tells that a container has started.
  if (!nri_since() && awaits_a_start(*in.node.view)) links_.request_read(Source::kRuntime);
  return absl::OkStatus();
}

// Nothing for one that has ended, is not the kubelet's, or that the runtime cannot describe.
absl::StatusOr<std::optional<Arrival>> Enforcer::look_at(const Stranger& stranger, const Inputs& in,
                                                         bool manages_memory,
                                                         const CgroupTree& tree) {
  const auto& [pod, container] = stranger;
  auto spec = runtime_.describe(*pod, *container);
  if (absl::IsUnavailable(spec.status()) || absl::IsCancelled(spec.status()) ||
      absl::IsDeadlineExceeded(spec.status())) {
    // A call that timed out on one container says nothing about the others.
    RETURN_IF_ERROR(runtime_.open(in.node.readings.runtime->socket));
    RETURN_IF_ERROR(runtime_.version().status());
  }
  if (!spec.ok() && !absl::IsNotFound(spec.status())) {
    passed_over_[container->id] = {
        .until = Clock::now() + 1min,
        .trouble = Finding{.kind = "placement_incomplete",
                           .subject = {.pod = pod->ref, .name = container->name},
                           .message = "It is left alone, since the runtime cannot describe it: " +
                                      message_of(spec.status()),
                           .remedy = "Restart the container."}};
  }
  if (!spec.ok() || spec->state == ContainerState::kExited) return std::nullopt;
  const bool running = spec->state == ContainerState::kRunning;
  if (spec->cgroup.empty()) spec->cgroup = tree.search()[container->id];
  auto arrival = arrive(*std::move(spec), in,
                        std::min(in.read_at(Source::kRuntime), Clock::now() - age_of(*container)),
                        manages_memory);
  if (arrival && (arrival->actual || !running)) return arrival;
  // It has no cgroup of a pod's that we can see, as under Kata.
  if (running) passed_over_[container->id] = {.until = Clock::now() + 1min};
  return std::nullopt;
}

// Returns those that need a decision.
absl::StatusOr<std::vector<Arrival>> Enforcer::meet(std::vector<Stranger> strangers,
                                                    const Inputs& in,
                                                    const KubeletGate::Verdict& verdict,
                                                    const CgroupTree& tree) {
  std::erase_if(passed_over_, [&](const auto& entry) {
    return entry.second.until < Clock::now() ||
           std::ranges::none_of(
               strangers, [&](const Stranger& one) { return one.second->id == entry.first; });
  });
  std::erase_if(strangers,
                [&](const Stranger& one) { return passed_over_.contains(one.second->id); });
  std::ranges::stable_sort(strangers, {},
                           [](const Stranger& one) { return one.second->created_ns; });
  const std::optional<WallTime> connected_at = nri_since();
  std::vector<Arrival> unplaced;
  bool awaiting = false;
  for (const Stranger& stranger : strangers) {
    const RuntimeContainer& container = *stranger.second;
    ASSIGN_OR_RETURN(std::optional<Arrival> arrival,
                     look_at(stranger, in, verdict.manages_memory, tree));
    const Turn turn(*this);
    if (!arrival || placer_->knows(container.id)) continue;
    if (arrival->actual && connected_at && creation_of(container) > *connected_at + 5s)
      nri_missed_one_ = true;
    refresh_engine(in, verdict, arrival->gift.devices).IgnoreError();
    if (placer_->recognise(*arrival, in.read_at(Source::kRuntime))) continue;
    // The kubelet is given a moment to say which devices it has, and longer if it has just started.
    const bool starting =
        !arrival->gift.known && Clock::now() - first_round_ < in.config->kubelet_settle_time + 5s;
    if (starting ||
        (!arrival->gift.staying && in.is_up(Source::kKubelet) && age_of(container) < 2s)) {
      awaiting = true;
    } else {
      unplaced.push_back(*std::move(arrival));
    }
  }
  awaits_kubelet_ = awaiting;
  if (awaiting) links_.request_read(Source::kKubelet);
  return unplaced;
}

}  // namespace berth
