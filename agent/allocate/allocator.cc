#include "agent/allocate/allocator.h"

#include <algorithm>

#include "agent/allocate/container_changes.h"
#include "agent/allocate/ledger_findings.h"

namespace berth::allocate {
namespace {

using namespace std::chrono_literals;

// Under churn, many events share one poll and one pass.
constexpr Duration kShortestGap = 20ms;

void append(const std::vector<Finding>& more, std::vector<Finding>& findings) {
  findings.insert(findings.end(), more.begin(), more.end());
}

// What each running container should have, the exclusive ones first, since the others are many. It
// notes in the ledger that they may get those CPUs at any moment from now.
std::vector<DesiredCpuset> plan_cpusets(Ledger& ledger) {
  std::vector<DesiredCpuset> cpusets;
  cpusets.reserve(ledger.entries().size());
  for (auto& [key, entry] : ledger.entries()) {
    if (entry.state != ContainerState::kRunning || !entry.pod) continue;
    cpusets.push_back({.container = entry.container(),
                       .cgroup = entry.placed.cgroup,
                       .pin = ledger.desired_pin(entry),
                       .original = original_pin(entry.placed, *ledger.machine().topology,
                                                ledger.machine().topology->online,
                                                ledger.options().may_pin_memory),
                       .is_exclusive = !entry.placed.allocation.cpus.empty(),
                       .may_update = !ledger.is_immovable(entry) && !ledger.options().dry_run,
                       .generation = entry.pin_generation});
    if (cpusets.back().may_update) entry.possible_cpus |= cpusets.back().pin.cpus;
  }
  std::ranges::stable_partition(cpusets, &DesiredCpuset::is_exclusive);
  return cpusets;
}

}  // namespace

std::vector<Effect> Allocator::step(Event event, TimePoint now) {
  context_.now = now;
  context_.next_deadline = TimePoint::max();
  std::visit([this](auto& one) { handle(one); }, event);
  advance();
  return std::exchange(context_.effects, {});
}

std::vector<Effect> Allocator::recover(const absl::Status& error) {
  creation_ = {};
  adoption_.abandon_pass(error);
  context_.next_deadline = context_.now + 1s;
  return std::exchange(context_.effects, {});
}

void Allocator::advance() {
  open_or_close_ledger();
  if (!waiting_releases_.empty()) {
    begin_releases();
    open_or_close_ledger();
  }
  const bool was_creating = !creation_.is_idle();
  creation_.advance(context_, saver_, may_place_at_creation());
  if (release_command_.advance(context_)) pass_.wanted = true;
  pod_release_.advance(context_);
  // Polling and actuation are skipped until the runtime has its reply, which goes out only when
  // this step ends. They catch up a moment later, so as not to take the CPU from that reply.
  if (was_creating) {
    pass_.wanted = true;
    if (creation_.is_idle()) context_.wake_at(context_.now + 5ms);
  } else {
    poll_if_due();
    if (context_.ledger) adoption_.advance(context_);
    if (!waiting_releases_.empty() && !may_miss_pins(waiting_releases_.front().first) &&
        !release_command_.is_for_one_pod())
      context_.wake_at(context_.now);
    if (!adoption_.is_deciding()) audit_.follow_ledger(context_);
    // While the ledger is about to open, CPUs that it has given out would look free.
    if (context_.settings.offers_cpu_tokens && context_.kubelet &&
        (!gate_.wants_saved_ledger() || gate_.finding()))
      token_offer_.advance(context_);
  }
  if (context_.is_enforcing()) saver_.advance(context_);
  if (creation_.is_idle() && !adoption_.is_deciding()) remove_pods_from_policies();
  advance_nri();
  // No poll follows that would give up the lock.
  if (std::exchange(had_work_, has_work()) && !has_work()) sync_state_dir();
  if (!was_creating) actuate_if_due();
}

void Allocator::handle(NodeChanged& event) {
  if (event.node.readings.runtime && !event.node.readings.has_runtime_socket()) {
    event.node.readings.runtime.reset();
    std::erase_if(event.node.sources,
                  [](const SourceState& one) { return one.source == Source::kRuntime; });
  }
  // Each listing of the runtime starts a poll, even if it has nothing new.
  poll_.wanted = poll_.wanted || event.settings != context_.settings ||
                 event.node.view != context_.node.view ||
                 event.node.read_at(Source::kRuntime) != context_.node.read_at(Source::kRuntime);
  context_.settings = std::move(event.settings);
  context_.node = std::move(event.node);
}

// Every pin stays as it is.
void Allocator::handle(const ShuttingDown& /*event*/) {
  if (context_.is_enforcing()) saver_.flush(context_);
}

void Allocator::handle(NriConnected& event) {
  nri_.connected(context_);
  context_.has_nri = true;
  creation_.forget_pods();
  if (context_.ledger) adoption_.synchronise(context_, std::move(event.containers));
  pass_.wanted = true;
}

void Allocator::handle(const NriDisconnected& event) {
  nri_.disconnected(context_, event.cause);
  context_.has_nri = false;
  poll_.wanted = true;
}

// The shared pool grows and the ledger's version rises, so actuate_if_due() has the shared
// containers widened through CRI. The poll retries the containers that had found no room.
void Allocator::handle(const PodStopped& event) {
  if (context_.ledger) free_pod(*context_.ledger, event.sandbox_id);
  poll_.wanted = true;
}

void Allocator::handle(const ContainerStateChanged& event) {
  if (Ledger::Entry* entry =
          context_.ledger ? context_.ledger->find_by_id(event.container_id) : nullptr) {
    advance_state(*context_.ledger, *entry, event.state);
    // The runtime also stops a container whose creation has failed.
    if (event.state != ContainerState::kExited) entry->awaits_creation = false;
  }
  if (event.state == ContainerState::kCreated) return;
  if (event.state == ContainerState::kRunning) context_.emit(ReadSource{Source::kRuntime});
  // The runtime loses an update to a container that is starting. So the next pass verifies the pin:
  // CpusetActuator reads the cgroup, and sends the pin again through CRI if it differs.
  pass_.wanted = true;
}

void Allocator::handle(const ContainerResized& event) {
  if (context_.ledger) follow_resize(*context_.ledger, event.container);
}

void Allocator::handle(const PreferDevices& event) {
  context_.reply(event.reply, preferred_devices(*event.resource, context_.node, event.containers));
}

void Allocator::handle(const AllocateDevices& event) {
  context_.reply(event.reply, device_access(*event.resource, event.containers));
}

void Allocator::handle(Release& event) {
  constexpr std::ptrdiff_t kMostWaiting = 16;
  // Anyone may ask for a dry run, and must not be able to crowd out a real release.
  const auto is_alike = [&](const auto& waiting) { return waiting.first.dry_run == event.dry_run; };
  if (std::ranges::count_if(waiting_releases_, is_alike) == kMostWaiting) {
    context_.reply(event.reply, absl::UnavailableError("too many releases are waiting"));
    return;
  }
  waiting_releases_.emplace_back(std::move(event), context_.now);
  poll_.wanted = poll_.wanted || !leftovers_.is_known();
}

void Allocator::handle(Resume& event) {
  resume_command_.begin(context_, release_command_, std::move(event));
  poll_.wanted = true;
}

void Allocator::handle(const NodeInspected& event) {
  if (event.kubelet) context_.kubelet = event.kubelet;
  if (event.ticket == poll_.inspection) {
    poll_.inspection = 0;
    poll_.cgroups = event.status;
    pass_.wanted = true;
  }
  // The kubelet's policy may have changed, and that comes before any decision.
  open_or_close_ledger();
  if (context_.ledger) adoption_.take(context_, event);
  creation_.take(context_, event);
  release_command_.take(event);
  if (leftovers_.take(event)) pass_.wanted = true;
}

void Allocator::handle(const ContainersDescribed& event) {
  if (context_.ledger) adoption_.take(context_, event);
  if (repair_.take(context_, event)) pass_.wanted = true;
}

void Allocator::handle(const StateDirSynced& event) {
  resume_command_.take(context_, event);
  if (!event.status.ok()) {
    // The next poll asks again, and a release that waits for this has a deadline.
    if (event.ticket == poll_.state_dir) poll_.state_dir = 0;
    return;
  }
  if (std::exchange(context_.has_release_marker, event.is_released) != event.is_released)
    pass_.wanted = true;
  release_command_.take(context_, event);
  if (event.ticket != poll_.state_dir) return;
  poll_.state_dir = 0;
  gate_.take(event, poll_.is_opening);
  if (!context_.is_enforcing()) {
    leftovers_.take(context_, event);
    pass_.wanted = true;
  }
  if (!event.has_ledger) saver_.save_again();
}

void Allocator::handle(const LedgerSaved& event) {
  if (context_.is_enforcing())
    saver_.take(context_, event);
  else
    poll_.wanted = true;  // The leftover pins have changed.
  release_command_.take(event);
}

void Allocator::handle(const PolicyAnswered& event) {
  creation_.take(event);
  adoption_.take(event);
}

void Allocator::handle(const Outcomes& event) {
  context_.stats.updates["sent"] += event.updates_sent;
  context_.stats.updates["failed"] += event.updates_failed;
  if (event.desired->action != Desired::Action::kDiff) audit_.take(context_, event);
  if (event.desired->action == Desired::Action::kUndo) {
    release_command_.take(context_, event);
    return;
  }
  pod_release_.take(event);
  for (const CpusetOutcome& outcome : event.cpusets) {
    if (context_.ledger && outcome.desired->allocated_by == AllocatedBy::kBerth)
      follow_cgroup(context_, outcome);
  }
  if (event.desired != pass_.desired) return;
  pass_.findings = event.findings;
  pass_.all_in_force = std::ranges::all_of(event.cpusets, [](const CpusetOutcome& outcome) {
    return outcome.state == CpusetOutcome::State::kInForce;
  });
  if (!pass_.wanted && creation_.is_idle()) publish();
}

void Allocator::open_or_close_ledger() {
  const bool closes = gate_.must_close(context_);
  if (closes) {
    if (context_.is_enforcing()) {
      saver_.flush(context_);
      audit_.follow_ledger(context_);
      leftovers_.keep(context_.ledger->to_save().placements);
    }
    remove_pods_from_policies();
    context_.ledger.reset();
    context_.known_to_policies.clear();
    sync_state_dir();  // To give up the lock.
  }
  const bool wanted_saved_ledger = gate_.wants_saved_ledger();
  const bool opens = gate_.open_if_allowed(context_);
  if (gate_.wants_saved_ledger() && !wanted_saved_ledger) sync_state_dir();
  audit_.follow_gate(context_, gate_.finding());
  if (!closes && !opens) return;
  context_.emit(PauseActuators{});
  adoption_ = {};
  saver_ = {};
  published_.reset();
  pass_ = {.wanted = true};
  if (!opens) return;
  if (context_.is_enforcing()) leftovers_.keep({});
  audit_.start(context_);
}

void Allocator::begin_releases() {
  std::erase_if(waiting_releases_, [&](auto& waiting) {
    auto& [release, arrived] = waiting;
    if (release_command_.is_for_one_pod()) return false;  // That has a deadline of its own.
    if (!may_miss_pins(release)) {
      begin_release(std::move(release));
      return true;
    }
    if (!context_.is_due(arrived + 30s)) return false;
    context_.reply(release.reply,
                   absl::UnavailableError("the agent has yet to learn from the container runtime "
                                          "which containers are pinned"));
    return true;
  });
}

void Allocator::begin_release(Release release) {
  if (release.dry_run) {
    context_.reply(release.reply,
                   leftovers_.status().ok()
                       ? preview_release(context_, leftovers_.placements(), release.pod)
                       : leftovers_.status());
    return;
  }
  if (release.pod && context_.is_enforcing() && !release_command_.is_active()) {
    pod_release_.begin(context_, std::move(release));
  } else {
    context_.emit(PauseActuators{});
    release_command_.begin(context_, std::move(release));
  }
  poll_.wanted = true;
}

void Allocator::poll_if_due() {
  if (!has_work() || poll_.inspection != 0) return;
  // Each listing of the runtime starts a poll; this timer only covers a listing that never comes.
  if (!poll_.wanted && !context_.is_due(poll_.last + context_.settings.check_interval * 11 / 10))
    return;
  if (!context_.is_due(poll_.last + kShortestGap)) return;
  poll_.wanted = false;
  poll_.last = context_.now;
  poll_.inspection = context_.new_ticket();
  context_.emit(InspectNode{.ticket = poll_.inspection, .topology = context_.view().topology});
  if (poll_.state_dir == 0) sync_state_dir();
  adoption_.request_pass();
}

// An earlier request's answer no longer counts.
void Allocator::sync_state_dir() {
  using Lock = SyncStateDir::Lock;
  using Load = SyncStateDir::Load;
  poll_.is_opening = gate_.wants_saved_ledger() && !context_.is_released();
  poll_.state_dir = context_.new_ticket();
  const bool needs_lock = poll_.is_opening || context_.is_enforcing() ||
                          context_.release_requested || release_command_.is_active();
  // While Berth is not enforcing, the saved ledger tells which pins are left over.
  Load load = context_.is_enforcing() ? Load::kNothing : Load::kLedger;
  if (poll_.is_opening) load = Load::kLedgerOrStartAnew;
  context_.emit(SyncStateDir{.ticket = poll_.state_dir,
                             .lock = needs_lock ? Lock::kHold : Lock::kGiveUp,
                             .mark_released = release_command_.wants_marker(),
                             .load = load});
}

// A policy can only be told to forget a whole pod. Call this while no decision is under way, since
// that may be for another container of the same pod.
void Allocator::remove_pods_from_policies() {
  if (context_.known_to_policies.empty()) return;
  std::set<RemovePodFromPolicy> in_use;
  for (const auto& [key, entry] : context_.ledger->entries()) {
    for (const std::string& resource : entry.placed.allocation.plugins)
      in_use.insert({resource, entry.container().pod.uid});
  }
  for (const RemovePodFromPolicy& pod : context_.known_to_policies) {
    if (!in_use.contains(pod)) context_.emit(pod);
  }
  context_.known_to_policies = std::move(in_use);
}

void Allocator::advance_nri() {
  const std::optional<Finding> before = nri_.finding();
  nri_.advance(context_, may_place_at_creation());
  if (nri_.finding() != before) pass_.wanted = true;
}

void Allocator::actuate_if_due() {
  if (!is_acting() && std::exchange(pass_.desired, nullptr)) context_.emit(PauseActuators{});
  if (!has_work()) return;
  if (context_.ledger && context_.ledger->version() != pass_.ledger_version) pass_.wanted = true;
  if (!pass_.wanted || adoption_.is_deciding() ||
      (is_starting_up() && !release_command_.is_undoing()))
    return;
  // What undo gives back is on the disk before a container is changed.
  if (context_.is_enforcing() && !saver_.has_caught_up(context_)) return;
  if (!context_.is_due(pass_.not_before)) return;

  pass_.wanted = false;
  pass_.not_before = context_.now + kShortestGap;
  if (context_.ledger) pass_.ledger_version = context_.ledger->version();
  if (is_acting()) actuate();
  publish();
  // A release that has a caller asks for its next pass from the time of this one.
  if (release_command_.is_undoing()) context_.wake_at(pass_.not_before);
}

void Allocator::actuate() {
  if (release_command_.is_undoing() && context_.node.readings.runtime) {
    pass_.desired = release_command_.desired(context_);
    pass_.findings.clear();
    context_.emit(Actuate{.desired = pass_.desired});
    return;
  }
  if (!access_status().ok()) {
    context_.emit(PauseActuators{});
    return;
  }
  Desired next = desired();
  const bool is_same = pass_.desired && *pass_.desired == next;
  if (!is_same) pass_.desired = std::make_shared<const Desired>(std::move(next));
  // The kernel source reads the containers' cpusets too, and their drift changes the view. So while
  // nothing changes, the actuator reads them only now and then.
  constexpr int kPassesBetweenThoroughOnes = 12;
  const std::uint64_t revision = context_.view().revision;
  const bool is_calm = std::exchange(pass_.view_revision, revision) == revision && is_same &&
                       pass_.all_in_force && context_.node.is_up(Source::kKernel);
  pass_.calm_passes = is_calm ? (pass_.calm_passes + 1) % kPassesBetweenThoroughOnes : 0;
  pass_.all_in_force = false;
  context_.emit(Actuate{.desired = pass_.desired, .is_calm = pass_.calm_passes != 0});
}

Desired Allocator::desired() {
  Desired desired{.action = context_.settings.mode == Mode::kDryRun ? Desired::Action::kDiff
                                                                    : Desired::Action::kApply,
                  .runtime_socket = context_.node.readings.runtime->socket};
  if (context_.ledger) desired.cpusets = plan_cpusets(*context_.ledger);
  if (is_repairing()) repair_.add_desired(context_, desired);
  return desired;
}

void Allocator::publish() {
  const std::optional<Ledger>& ledger = context_.ledger;
  std::vector<Finding> findings = ledger ? findings_of(*ledger) : std::vector<Finding>();
  for (const std::optional<Finding>& finding :
       {gate_.finding(), saver_.finding(), nri_.finding()}) {
    if (finding) findings.push_back(*finding);
  }
  append(adoption_.findings(), findings);
  if (is_acting()) append(pass_.findings, findings);
  if (is_repairing()) append(repair_.findings(), findings);
  std::string channel;
  if (context_.is_enforcing()) channel = context_.has_nri ? "nri" : "cri";

  // The same pointer tells the rest of the agent that nothing has changed.
  const std::uint64_t version = ledger ? ledger->version() : 0;
  if (!published_ || published_version_ != version || published_->findings != findings ||
      published_->channel != channel || published_->mode != context_.settings.mode ||
      published_->leftovers != leftovers_.placements() ||
      published_->is_shadow != (context_.kubelet && context_.is_shadow())) {
    PlacementReading reading =
        ledger ? ledger->to_save() : PlacementReading{.mode = context_.settings.mode};
    reading.channel = std::move(channel);
    reading.findings = std::move(findings);
    reading.leftovers = leftovers_.placements();
    reading.is_shadow = context_.kubelet && context_.is_shadow();
    if (ledger) {
      reading.pools = ledger->pools();
      reading.withheld = ledger->state().withheld;
    }
    published_ = std::make_shared<const PlacementReading>(std::move(reading));
    published_version_ = version;
  }
  absl::Status status = is_acting() ? access_status() : absl::OkStatus();
  status.Update(adoption_.status());
  status.Update(leftovers_.status());
  context_.emit(PublishPlacements{.reading = published_, .status = std::move(status)});
}

// The source "placement" is also on while there is a saved ledger.
bool Allocator::has_work() const {
  return is_acting() || context_.settings.offers_cpu_tokens || !waiting_releases_.empty() ||
         context_.node.find(Source::kPlacement) != nullptr;
}

bool Allocator::is_acting() const {
  return context_.settings.mode != Mode::kObserve || context_.settings.repair ||
         context_.release_requested || release_command_.is_active();
}

bool Allocator::may_miss_pins(const Release& release) const {
  // If the saved ledger was lost, only adoption can tell what there is to release.
  if (context_.is_enforcing())
    return !adoption_.has_seen_all() && (release.pod || context_.ledger->entries().empty());
  return (context_.settings.mode == Mode::kEnforce && is_starting_up()) ||
         (release.dry_run && !leftovers_.is_known());
}

// Not before adoption has seen every container, or a new one could get what a running one has.
bool Allocator::may_place_at_creation() const {
  return context_.is_enforcing() && adoption_.has_seen_all();
}

bool Allocator::is_repairing() const {
  return context_.settings.repair && context_.settings.mode != Mode::kDryRun &&
         context_.has_release_marker == false && !context_.release_requested &&
         !context_.has_unsupported_runtime();
}

absl::Status Allocator::access_status() const {
  if (!poll_.cgroups.ok() || context_.has_runtime()) return poll_.cgroups;
  return absl::UnavailableError("there is no list from the container runtime");
}

// Until this is over, a published reading would show CPUs as free that are not.
bool Allocator::is_starting_up() const {
  if (!context_.kubelet || !context_.node.has_tried(Source::kRuntime) ||
      !context_.node.has_tried(Source::kKernel) || !leftovers_.is_known())
    return true;
  if (!context_.ledger) return gate_.wants_saved_ledger() && !gate_.finding();
  return !adoption_.has_seen_all() && adoption_.status().ok() && access_status().ok();
}

}  // namespace berth::allocate
