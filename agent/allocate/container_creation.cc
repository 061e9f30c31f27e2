#include "agent/allocate/container_creation.h"

#include "agent/allocate/placing.h"

namespace berth::allocate {

void ContainerCreation::pod_started(Context& context, const std::string& uid) {
  std::erase_if(pods_seen_at_, [&](const auto& pod) {
    return context.now - pod.second > std::chrono::minutes(10);
  });
  pods_seen_at_[uid] = context.now;
  context.emit(ReadSource{Source::kKubelet});
}

void ContainerCreation::begin(Context& context, CreateContainer call) {
  const std::string uid = call.container.ref.pod.uid;
  if (!pods_seen_at_.contains(uid)) pod_started(context, uid);
  const TimePoint arrived = call.arrived;
  calls_.push_back(
      {.event = std::move(call), .stage_began = arrived, .pod_seen_at = pods_seen_at_.at(uid)});
}

void ContainerCreation::take(Context& context, const NodeInspected& inspected) {
  const auto call = std::ranges::find(calls_, inspected.ticket, &Call::inspection);
  if (call == calls_.end() || !context.is_enforcing()) return;
  if (!inspected.containers.empty())
    call->request =
        context.request_for(inspected.containers.front(), call->pod_seen_at, PodMatch::kByName);
  if (call->request && context.unmanaged.holds_back(*context.ledger, *call->request, context.now))
    call->request.reset();
  call->available_memory = inspected.available_memory;
  enter(context, *call, Stage::kAwaitPolicies);
}

void ContainerCreation::take(const PolicyAnswered& answer) {
  for (Call& call : calls_) call.policies.take(answer);
}

void ContainerCreation::advance(Context& context, LedgerSaver& saver, bool may_place) {
  for (auto call = calls_.begin(); call != calls_.end();) {
    // With no adjustment the container starts unpinned. If Berth enforces, it is adopted later.
    if (!may_place) {
      call->answer = Adjustment();
    } else if (!is_ready_to_reply(context, saver, *call)) {
      ++call;
      continue;
    }
    if (call->stage == Stage::kAwaitSave) {
      auto& stages = context.stats.stages;
      stages["kubelet"].add(to_seconds(call->kubelet_answered - call->event.arrived));
      stages["decision"].add(to_seconds(call->stage_began - call->kubelet_answered));
      stages["ledger"].add(to_seconds(context.now - call->stage_began));
    }
    context.reply(call->event.reply, std::move(call->answer));
    call = calls_.erase(call);
  }
}

bool ContainerCreation::is_ready_to_reply(Context& context, LedgerSaver& saver, Call& call) {
  if (context.is_due(call.event.arrived + CreateContainer::kDeadline)) {
    if (call.stage != Stage::kAwaitSave) ++context.stats.decisions["timed_out"];
    return true;
  }

  if (call.stage == Stage::kAwaitKubelet && !waits_for_kubelet(context, call)) {
    call.kubelet_answered = context.now;
    call.inspection = context.new_ticket();
    context.emit(InspectNode{.ticket = call.inspection,
                             .topology = context.view().topology,
                             .containers = {call.event.container},
                             .wants_available_memory = true});
    enter(context, call, Stage::kAwaitInspection);
  }
  if (call.stage == Stage::kAwaitPolicies) {
    if (!call.request) return true;  // Not the kubelet's, or held back: it gets no adjustment.
    if (!call.policies.is_waiting(context)) decide(context, call);
  }
  if (call.stage != Stage::kAwaitSave) return false;
  if (!call.answer.ok() || saver.has_tried(call.ledger_version)) return true;
  if (!context.is_due(call.stage_began + kLongestWait)) return false;
  saver.report_slow_disk();
  return true;
}

void ContainerCreation::enter(const Context& context, Call& call, Stage stage) {
  call.stage = stage;
  call.stage_began = context.now;
}

bool ContainerCreation::waits_for_kubelet(Context& context, const Call& call) {
  return !context.is_due(call.stage_began + kLongestWait) &&
         context.node.read_at(Source::kKubelet) < call.pod_seen_at;
}

void ContainerCreation::decide(Context& context, Call& call) {
  // CRI-O applies a reply's updates under a lock that every pod start needs, and an update of a
  // container that is being stopped waits until that has exited.
  const bool may_update_others = context.runtime().is_containerd();
  auto answer = place_new_container(*context.ledger, *call.request,
                                    {.now = context.now,
                                     .available_memory = call.available_memory,
                                     .usage = context.node.readings.usage.get(),
                                     .policies = call.policies,
                                     .stats = context.stats,
                                     .token_holders = context.token_holders()},
                                    may_update_others);
  if (!answer) {
    call.policies.ask(context, call.stage_began + kLongestWait);
    return;
  }
  call.answer = *std::move(answer);
  call.ledger_version = context.ledger->version();
  // The actuators' plan is now stale, and would put shared containers back on these CPUs. The next
  // Actuate resumes them.
  if (call.answer.ok()) context.emit(PauseActuators{});
  enter(context, call, Stage::kAwaitSave);
}

}  // namespace berth::allocate
