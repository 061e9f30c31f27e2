#include "agent/allocate/release_command.h"

#include <algorithm>

#include "agent/allocate/pod_release.h"
#include "base/status.h"
#include "base/text.h"

namespace berth::allocate {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostCallers = 8;
// Long enough for an update that hangs to time out, and for the undo after it to do the same.
constexpr Duration kLongestRelease = 2min;
// How long a caller waits for a container that has been created to start.
constexpr Duration kLongestStart = 10s;
constexpr Duration kLongestDiskWait = 2s;

using State = CpusetOutcome::State;

// Nothing if there is no more to be done for the container.
std::optional<std::string> why_unfinished(const CpusetOutcome& outcome) {
  // Even a cgroup that looks unpinned proves nothing yet: the runtime may be about to write the
  // pin.
  if (outcome.desired->is_starting) return "it has been created, and has yet to start";
  if (outcome.state == State::kUpdating) return "the runtime has yet to answer";
  if (outcome.state == State::kFailed) return printable(outcome.error);
  return std::nullopt;
}

}  // namespace

void ReleaseCommand::begin(Context& context, Release call) {
  if (callers_.size() == kMostCallers || (call.pod && is_active())) {
    context.reply(call.reply, absl::UnavailableError(call.pod ? "another release is under way"
                                                              : "too many releases are waiting"));
    return;
  }
  callers_.push_back(std::move(call.reply));
  pod_ = std::move(call.pod);
  rest_ = {};
  context.release_requested = true;
  if (callers_.size() > 1) return;
  began_ = context.now;
  ++attempt_;
  if (context.is_enforcing()) {
    placements_ = context.ledger->to_save().placements;
    for (const auto& [key, entry] : context.ledger->entries()) {
      if (entry.state == ContainerState::kCreated) starting_.insert(entry.container().id);
    }
  } else if (!is_active()) {
    stage_ = Stage::kLoading;
    ticket_ = context.new_ticket();
    context.emit(SyncStateDir{
        .ticket = ticket_, .lock = SyncStateDir::Lock::kHold, .load = SyncStateDir::Load::kLedger});
    return;
  }
  start_undo(context);
}

void ReleaseCommand::take(Context& context, const StateDirSynced& state_dir) {
  if (state_dir.is_released) wants_marker_ = false;
  if (!state_dir.marking.ok()) marking_ = state_dir.marking;
  if (stage_ != Stage::kLoading || state_dir.ticket != ticket_) return;
  absl::Status status = state_dir.lock;
  if (status.ok() && !state_dir.ledger->ok())
    status = absl::DataLossError(message_of(state_dir.ledger->status()) +
                                 "; run the agent in enforce mode, which rebuilds it, and release "
                                 "again");
  if (status.ok()) status = choose_placements(**state_dir.ledger);
  // No later try could work, so the release is not put in force.
  if (status.ok() && !placements_.empty() && context.node.find(Source::kRuntime) == nullptr &&
      context.view().kubelet.settings.cpu_policy != "static")
    status = absl::FailedPreconditionError(
        "a release needs the container runtime's socket, and runtime_socket is none; under the "
        "chart, set runtime.enabled");
  if (status.ok()) {
    start_undo(context);
    return;
  }
  stage_ = Stage::kIdle;
  answer(context, status);
}

absl::Status ReleaseCommand::choose_placements(const PlacementReading& saved) {
  placements_ = saved.placements;
  if (!pod_) return absl::OkStatus();
  const auto is_chosen = [&](const Placement& placed) {
    return placed.allocation.owner.pod.may_be(*pod_);
  };
  rest_ = saved;
  std::erase_if(rest_.placements, is_chosen);
  std::erase_if(placements_, std::not_fn(is_chosen));
  // So that an agent which enforces later does not pin the pod again.
  for (const Placement& placed : placements_)
    rest_.released_pods.insert(placed.allocation.owner.pod.uid);
  return placements_.empty() ? has_no_placement(*pod_) : absl::OkStatus();
}

void ReleaseCommand::start_undo(Context& context) {
  if (!pod_) {
    wants_marker_ = true;
    marking_ = absl::DeadlineExceededError("the disk does not answer");
    context.emit(SyncStateDir{
        .ticket = context.new_ticket(), .lock = SyncStateDir::Lock::kHold, .mark_released = true});
  }
  for (const Placement& placed : placements_) {
    for (const std::string& resource : placed.allocation.plugins)
      context.emit(RemovePodFromPolicy{resource, placed.allocation.owner.pod.uid});
    unfinished_.insert(placed.allocation.owner.id);
  }
  result_ = {};
  updated_.clear();
  desired_.reset();
  // The kubelet's policy may have changed since the containers were pinned.
  stage_ = Stage::kInspecting;
  is_answered_ = false;
  ticket_ = context.new_ticket();
  context.emit(InspectNode{.ticket = ticket_, .topology = context.view().topology});
}

void ReleaseCommand::take(const NodeInspected& inspected) {
  if (stage_ != Stage::kInspecting || inspected.ticket != ticket_) return;
  is_answered_ = true;
  stage_status_ = inspected.status;
}

std::shared_ptr<const Desired> ReleaseCommand::desired(const Context& context) {
  const RuntimeReading& listing = *context.node.readings.runtime;
  Desired desired{.action = Desired::Action::kUndo, .runtime_socket = listing.socket};
  // An agent that only observes may not see the kubelet's files, and must undo its pins all the
  // same.
  const bool may_restore_memory = context.kubelet_memory_policy() != "Static";
  for (const Placement& placed : placements_) {
    const ContainerRef& container = placed.allocation.owner;
    const RuntimeContainer* listed = listing.find_container(container);
    // The runtime lists a container only some time after its CreateContainer call.
    const bool is_starting = listed != nullptr ? listed->state == ContainerState::kCreated
                                               : starting_.contains(container.id) &&
                                                     context.now < began_ + kLongestStart;
    desired.cpusets.push_back(
        {.container = container,
         .cgroup = placed.cgroup,
         .original = original_pin(placed, *context.view().topology, context.view().cpus_for_pods(),
                                  may_restore_memory),
         .is_exclusive = !placed.allocation.cpus.empty(),
         .pool = placed.allocation.pool,
         .may_update = !placed.has_gpu_hook || context.settings.update_gpu_containers,
         .is_starting = is_starting,
         // What was sent before the container started may be lost, and counts for nothing.
         .generation = (2 * attempt_) + (is_starting ? 0 : 1)});
  }
  last_pass_ = context.now;
  if (!desired_ || *desired_ != desired)
    desired_ = std::make_shared<const Desired>(std::move(desired));
  return desired_;
}

void ReleaseCommand::take(Context& context, const Outcomes& outcomes) {
  if (stage_ != Stage::kUndoing || outcomes.desired != desired_) return;
  result_ = {};
  unfinished_.clear();
  bool must_wait = false;
  for (const CpusetOutcome& outcome : outcomes.cpusets) {
    const std::string name = outcome.desired->container.str();
    if (outcome.was_updated) updated_.insert(outcome.desired->container.id);
    const std::optional<std::string> obstacle = why_unfinished(outcome);
    if (!obstacle) {
      if (outcome.state == State::kLeftAlone) result_.to_restart.push_back(name);
      if (outcome.state == State::kInForce && updated_.contains(outcome.desired->container.id))
        result_.released.push_back(name);
      continue;
    }
    unfinished_.insert(outcome.desired->container.id);
    result_.failed.push_back(name + ": " + *obstacle);
    // The ledger is closed, so only a listing tells that a container has started.
    if (outcome.desired->is_starting && !callers_.empty())
      context.emit(ReadSource{Source::kRuntime});
    must_wait = must_wait || (outcome.desired->is_starting ? context.now < began_ + kLongestStart
                                                           : outcome.state == State::kUpdating);
  }
  if (callers_.empty() ? unfinished_.size() < placements_.size() : !must_wait)
    save_what_is_left(context);
}

void ReleaseCommand::save_what_is_left(Context& context) {
  std::erase_if(placements_, [&](const Placement& placed) {
    return !unfinished_.contains(placed.allocation.owner.id);
  });
  stage_ = Stage::kSaving;
  stage_began_ = context.now;
  is_answered_ = false;
  stage_status_ = absl::DeadlineExceededError("the disk does not answer");
  ticket_ = context.new_ticket();
  PlacementReading left = rest_;
  left.placements.insert(left.placements.end(), placements_.begin(), placements_.end());
  const bool is_empty = left.placements.empty() && left.released_pods.empty();
  context.emit(SaveLedger{
      .ticket = ticket_,
      .ledger = is_empty ? nullptr : std::make_shared<const PlacementReading>(std::move(left))});
}

void ReleaseCommand::take(const LedgerSaved& saved) {
  if (stage_ != Stage::kSaving || saved.ticket != ticket_) return;
  is_answered_ = true;
  stage_status_ = saved.status;
}

bool ReleaseCommand::advance(Context& context) {
  bool wants_pass = false;
  if (stage_ == Stage::kInspecting && is_answered_) {
    stage_ = Stage::kUndoing;
    wants_pass = true;
    // A kubelet that pins has set its own cpusets since.
    if (placements_.empty() || (context.kubelet && context.kubelet_cpu_policy() == "static")) {
      unfinished_.clear();
      save_what_is_left(context);
    } else if (!stage_status_.ok()) {
      stage_ = Stage::kIdle;
      answer(context, stage_status_);
    }
  }
  if (stage_ == Stage::kUndoing && !context.node.readings.runtime)
    answer(context, absl::UnavailableError("the container runtime does not answer"));
  if (is_active() && stage_ != Stage::kSaving && !callers_.empty() &&
      context.is_due(began_ + kLongestRelease)) {
    if (stage_ == Stage::kLoading) stage_ = Stage::kIdle;
    if (stage_ == Stage::kUndoing && !result_.failed.empty())
      save_what_is_left(context);
    else
      answer(context, absl::DeadlineExceededError("the node's files could not be read in time"));
  }
  if (stage_ == Stage::kSaving &&
      (is_answered_ || context.is_due(stage_began_ + kLongestDiskWait))) {
    if (wants_marker_)
      result_.warnings.push_back(context.settings.release_marker +
                                 " was not written, so an agent that starts in enforce "
                                 "mode would pin again: " +
                                 message_of(marking_));
    if (!stage_status_.ok())
      result_.warnings.push_back("The ledger is out of date: " + message_of(stage_status_));
    answer(context, result_);
    stage_ = placements_.empty() ? Stage::kIdle : Stage::kUndoing;
  }

  context.release_requested = !callers_.empty() || wants_marker_;
  // The admin has resumed, in order to enforce again. And only a release of all is tried again.
  if (is_active() && (pod_ ? callers_.empty() : is_undoing() && !context.is_released()))
    stage_ = Stage::kIdle;
  if (!is_active()) {
    placements_.clear();
    rest_ = {};
    starting_.clear();
    unfinished_.clear();
  }
  // While a caller waits, passes are frequent, so that it is answered soon.
  return is_undoing() && (wants_pass || (!callers_.empty() && context.is_due(last_pass_ + 100ms)));
}

void ReleaseCommand::answer(Context& context, const absl::StatusOr<ReleaseResult>& result) {
  for (const auto& caller : std::exchange(callers_, {})) context.reply(caller, result);
}

}  // namespace berth::allocate
