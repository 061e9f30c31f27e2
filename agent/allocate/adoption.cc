#include "agent/allocate/adoption.h"

#include <algorithm>

#include "agent/allocate/container_changes.h"
#include "agent/allocate/placing.h"
#include "base/status.h"

namespace berth::allocate {
namespace {

using namespace std::chrono_literals;

// How long a container waits for the kubelet to say which devices it has.
constexpr Duration kKubeletWait = 2s;
// How long a container that cannot be adopted is left alone.
constexpr Duration kSkipTime = 1min;

bool kubelet_may_answer(const NodeState& node) {
  return node.is_up(Source::kKubelet) || !node.has_tried(Source::kKubelet);
}

}  // namespace

void Adoption::advance(Context& context) {
  if (stage_ == Stage::kIdle && awaits_kubelet_since_ &&
      (context.node.read_at(Source::kKubelet) >= *awaits_kubelet_since_ ||
       context.is_due(*awaits_kubelet_since_ + 1s)))
    pass_requested_ = true;
  if (stage_ == Stage::kIdle && pass_requested_ && context.has_runtime()) start_pass(context);
  if (stage_ == Stage::kDeciding) decide_some(context);
}

void Adoption::start_pass(Context& context) {
  pass_requested_ = false;
  awaits_kubelet_since_.reset();
  if (!first_pass_began_) first_pass_began_ = context.now;
  listing_ = context.node.readings.runtime;
  listed_at_ = context.node.read_at(Source::kRuntime);
  std::vector<ListedContainer> unknown = follow_listing(*context.ledger, *listing_, listed_at_);
  track(context, unknown);
  confirm_devices(*context.ledger, context.view(), context.node.read_at(Source::kKubelet));

  std::erase_if(unknown, [&](const ListedContainer& one) {
    const UnknownContainer& tracked = unknown_.at(one.container->id);
    return context.now < tracked.skip_until ||
           (tracked.awaits_start && one.container->state != ContainerState::kRunning);
  });
  // Only a read of the kubelet that began after a container was first seen is sure to have its pod.
  only_releases_ =
      !unknown.empty() && kubelet_may_answer(context.node) &&
      std::ranges::all_of(unknown, [&](const ListedContainer& one) {
        const TimePoint seen = unknown_.at(one.container->id).first_seen;
        return context.node.read_at(Source::kKubelet) < seen && context.now < seen + kKubeletWait;
      });
  if (only_releases_) wait_for_kubelet(context);
  if (unknown.empty() || only_releases_) {
    inspect(context, {});
    return;
  }
  // Oldest first, as the kubelet would have placed them.
  std::ranges::stable_sort(unknown, {},
                           [](const ListedContainer& one) { return one.container->created_ns; });
  stage_ = Stage::kDescribing;
  ticket_ = context.new_ticket();
  context.emit(
      DescribeContainers{.ticket = ticket_, .listing = listing_, .containers = std::move(unknown)});
}

void Adoption::track(const Context& context, const std::vector<ListedContainer>& unknown) {
  std::map<std::string, UnknownContainer> still_unknown;
  for (const ListedContainer& one : unknown) {
    if (auto tracked = unknown_.extract(one.container->id))
      still_unknown.insert(std::move(tracked));
    else
      still_unknown[one.container->id] = {.first_seen = context.now,
                                          .was_there_at_first = !has_seen_all_};
  }
  unknown_ = std::move(still_unknown);
}

void Adoption::take(Context& context, const ContainersDescribed& described) {
  if (stage_ != Stage::kDescribing || described.ticket != ticket_) return;
  status_ = described.status;
  only_releases_ = !described.status.ok();
  std::vector<RuntimeSpec> containers;
  for (const auto& [ref, spec] : described.containers) {
    UnknownContainer& unknown = unknown_.at(ref.id);
    if (spec.ok() && spec->state != ContainerState::kExited) containers.push_back(*spec);
    if (spec.ok() || absl::IsNotFound(spec.status())) continue;
    unknown.skip_until = context.now + kSkipTime;
    unknown.finding = {
        .kind = "placement_incomplete",
        .subject = ref,
        .message =
            "It is left alone, since the runtime cannot describe it: " + message_of(spec.status()),
        .remedy =
            context.runtime().is_cri_o()
                ? "Restart the container, unless it is being stopped: CRI-O describes none that is."
                : "Restart the container."};
  }
  if (only_releases_) containers.clear();
  inspect(context, std::move(containers));
}

void Adoption::inspect(Context& context, std::vector<RuntimeSpec> containers) {
  const bool may_decide =
      !containers.empty() ||
      (!only_releases_ && next_to_retry(*context.ledger, context.now) != nullptr);
  std::vector<std::string> cgroups;
  for (const auto& [key, entry] : context.ledger->entries()) {
    if (has_ended(entry, *listing_, listed_at_, context.view()))
      cgroups.push_back(entry.placed.cgroup);
  }
  if (!may_decide && cgroups.empty()) {
    finish_pass(context, absl::OkStatus());
    return;
  }
  stage_ = Stage::kInspecting;
  ticket_ = context.new_ticket();
  // A shadow's containers would be started anew, so the memory that they use now would be free.
  context.emit(InspectNode{.ticket = ticket_,
                           .topology = context.view().topology,
                           .containers = std::move(containers),
                           .cgroups_to_find = std::move(cgroups),
                           .wants_available_memory = !context.is_shadow()});
}

void Adoption::synchronise(Context& context, std::vector<RuntimeSpec> containers) {
  std::erase_if(containers, [&](const RuntimeSpec& container) {
    const Ledger::Entry* entry = context.ledger->find_attempt(container.ref);
    return (entry != nullptr && entry->pod) ||
           kind_of_handler(container.handler) == HandlerKind::kSandbox;
  });
  if (containers.empty()) return;
  // Inspections are answered in order, so this one is back before that of any CreateContainer.
  synchronisation_ = context.new_ticket();
  context.emit(InspectNode{.ticket = synchronisation_,
                           .topology = context.view().topology,
                           .containers = std::move(containers)});
}

void Adoption::take(Context& context, const NodeInspected& inspected) {
  if (inspected.ticket == synchronisation_) {
    for (const InspectedContainer& container : inspected.containers) {
      const auto request = context.request_for(container, context.now);
      if (!request || (container.spec.state == ContainerState::kRunning && !container.actual) ||
          context.unmanaged.finds_foreign_cpuset(*context.ledger, *request, context.now,
                                                 may_predate_ledger(request->runtime.ref)))
        continue;
      if (!adopt_in_place(*context.ledger, *request, context.now))
        context.emit(ReadSource{Source::kRuntime});
    }
  }
  if (stage_ != Stage::kInspecting || inspected.ticket != ticket_) return;
  if (!inspected.status.ok()) {
    finish_pass(context, inspected.status);
    return;
  }
  release_ended(context, inspected);
  // Every container that is pinned already is recorded before any CPU is given out.
  for (const InspectedContainer& container : inspected.containers) consider(context, container);
  if (only_releases_) {
    finish_pass(context, absl::OkStatus());
    return;
  }
  available_memory_ = inspected.available_memory;
  policies_ = {};
  stage_ = Stage::kDeciding;
}

void Adoption::release_ended(Context& context, const NodeInspected& inspected) const {
  context.ledger->release([&](const Ledger::Entry& entry) {
    return inspected.missing_cgroups.contains(entry.placed.cgroup) &&
           has_ended(entry, *listing_, listed_at_, context.view());
  });
}

void Adoption::consider(Context& context, InspectedContainer container) {
  UnknownContainer& unknown = unknown_.at(container.spec.ref.id);
  const Ledger::Entry* entry = context.ledger->find_attempt(container.spec.ref);
  if (entry != nullptr && entry->pod) return;  // NRI has told of it meanwhile.
  container.spec.handler = context.unmanaged.handler_of(container.spec);
  if (!has_own_cgroup(context, container, unknown)) return;
  auto request = context.request_for(std::move(container), unknown.first_seen);
  if (!request) {
    unknown.skip_until = context.now + kSkipTime;  // It is in no pod's cgroup.
    return;
  }
  if (context.unmanaged.finds_foreign_cpuset(*context.ledger, *request, listed_at_,
                                             may_predate_ledger(request->runtime.ref)) ||
      adopt_in_place(*context.ledger, *request, listed_at_))
    return;
  // Only then does its cgroup show whether it is in a sandbox.
  unknown.awaits_start = request->runtime.state != ContainerState::kRunning;
  if (unknown.awaits_start) return;

  const bool kubelet_is_starting =
      !request->kubelet.known &&
      context.now < *first_pass_began_ + context.settings.kubelet_settle_time + 5s;
  const bool may_be_listed_soon = !request->kubelet.pod_resources_containers &&
                                  context.node.is_up(Source::kKubelet) &&
                                  context.now < unknown.first_seen + kKubeletWait;
  if (kubelet_is_starting || may_be_listed_soon)
    wait_for_kubelet(context);
  else
    undecided_.push_back(*std::move(request));
}

// It was there at the first pass.
bool Adoption::may_predate_ledger(const ContainerRef& container) const {
  const auto tracked = unknown_.find(container.id);
  return !has_seen_all_ || (tracked != unknown_.end() && tracked->second.was_there_at_first);
}

// One that has yet to start gets the benefit of the doubt.
bool Adoption::has_own_cgroup(Context& context, const InspectedContainer& container,
                              UnknownContainer& unknown) {
  const RuntimeSpec& spec = container.spec;
  unknown.finding.reset();
  if (kind_of_handler(spec.handler) == HandlerKind::kSandbox) {
    unknown.finding = sandboxed_finding(spec.ref, spec.handler);
    unknown.skip_until = TimePoint::max();
    return false;
  }
  if (spec.state != ContainerState::kRunning) return true;
  context.unmanaged.saw_cgroup(spec.handler, container.actual.has_value());
  if (container.actual) return true;
  // At the first look, it may just be exiting.
  const bool was_missing = std::exchange(unknown.lacked_cgroup, true);
  unknown.skip_until = context.now + (was_missing ? kSkipTime : kLongestExit);
  if (was_missing) unknown.finding = no_cgroup_finding(spec.ref);
  return false;
}

void Adoption::wait_for_kubelet(Context& context) {
  if (!std::exchange(awaits_kubelet_since_, context.now))
    context.emit(ReadSource{Source::kKubelet});
}

void Adoption::decide_some(Context& context) {
  // Few at a time, so that a CreateContainer does not wait behind hundreds.
  constexpr int kDecisionsInAStep = 4;
  Ledger& ledger = *context.ledger;
  const DecisionInput input{.now = listed_at_,
                            .available_memory = available_memory_,
                            .usage = context.node.readings.usage.get(),
                            .policies = policies_,
                            .stats = context.stats,
                            .token_holders = context.token_holders(),
                            .is_first_pass = !has_seen_all_};
  for (int decisions = 0; decisions < kDecisionsInAStep; ++decisions) {
    if (policies_.is_waiting(context)) return;
    if (!undecided_.empty()) {
      adopt(ledger, undecided_.front(), input);
    } else {
      // The answers that have come are for that container, and for no other.
      Ledger::Entry* entry =
          retrying_ ? ledger.find_attempt(*retrying_) : next_to_retry(ledger, listed_at_);
      if (entry == nullptr && !retrying_) {
        finish_pass(context, absl::OkStatus());
        return;
      }
      if (entry != nullptr) {
        retrying_ = entry->container();
        retry(ledger, *entry, input);
      }
    }
    if (policies_.has_open_question()) {
      policies_.ask(context, TimePoint::max());
      return;
    }
    if (!undecided_.empty()) undecided_.pop_front();
    retrying_.reset();
    policies_.forget_answers();
  }
  context.wake_at(context.now);
}

void Adoption::finish_pass(Context& context, absl::Status status) {
  stage_ = Stage::kIdle;
  // A pass that only releases leaves the failure that made it so.
  if (!status.ok() || !only_releases_) status_ = std::move(status);
  has_seen_all_ = has_seen_all_ || (status_.ok() && !only_releases_);
  // Without NRI, only a listing tells that a container has started.
  if (!context.has_nri && expected_starts_.is_one_near(context.view(), context.now))
    context.emit(ReadSource{Source::kRuntime});
  if (pass_requested_) context.wake_at(context.now);
  if (awaits_kubelet_since_) context.wake_at(*awaits_kubelet_since_ + 1s);
}

void Adoption::abandon_pass(absl::Status error) {
  stage_ = Stage::kIdle;
  status_ = std::move(error);
  undecided_.clear();
  retrying_.reset();
  policies_ = {};
}

std::vector<Finding> Adoption::findings() const {
  std::vector<Finding> findings;
  for (const auto& [id, unknown] : unknown_) {
    if (unknown.finding) findings.push_back(*unknown.finding);
  }
  return findings;
}

}  // namespace berth::allocate
