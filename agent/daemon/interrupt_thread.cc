#include "agent/daemon/interrupt_thread.h"

#include <fmt/format.h>

#include "agent/actuate/interrupt_originals.h"
#include "agent/actuate/state_dir.h"
#include "agent/allocate/desired_interrupts.h"
#include "base/os/files.h"
#include "base/os/log.h"
#include "base/os/threads.h"

namespace berth {
namespace {

InterruptActuator interrupt_actuator_for(const Config& config) {
  const HostRoot root(config.host_root);
  return {root, config.irq_dir.empty() ? root.path("/proc/irq") : config.irq_dir, config.state_dir};
}

void give_back(InterruptActuator& actuator, const std::string& state_dir, bool dry_run,
               v1::ReleaseResponse& response) {
  if (!exists(interrupt_originals_path(state_dir))) return;
  Outcomes outcomes;
  if (dry_run) {
    // A copy, so that the actuator forgets nothing of what is in force.
    InterruptActuator(actuator).diff({}, false, Clock::now(), outcomes);
  } else {
    actuator.undo({}, Clock::now(), outcomes);
  }
  for (const InterruptMove& move : outcomes.interrupts) response.add_interrupts(move.str());
  for (const Finding& finding : outcomes.findings) response.add_failed(printable(finding.message));
}

std::vector<std::string> texts_of(const std::vector<InterruptMove>& moves) {
  std::vector<std::string> texts;
  texts.reserve(moves.size());
  for (const InterruptMove& move : moves) texts.push_back(move.str());
  return texts;
}

}  // namespace

InterruptThread::InterruptThread(const Config& config, std::function<void(Observation)> deliver)
    : state_dir_(config.state_dir),
      deliver_(std::move(deliver)),
      actuator_(interrupt_actuator_for(config)) {}

void InterruptThread::wake() {
  if (!thread_.joinable())
    thread_ = start_thread("berth-irqs", [this](const std::stop_token& stop) { run(stop); });
  waiter_.wake();
}

void InterruptThread::offer(const Config& config, const NodeState& node) {
  const bool is_off = config.steer_interrupts == "off";
  // While the kubelet's pods are not known for sure, what was last desired stays.
  if (node.find(Source::kInterrupts) == nullptr || (!is_off && !node.is_settled())) {
    const std::lock_guard lock(mutex_);
    if (is_off && desired_ &&
        std::exchange(desired_->action, Desired::Action::kUndo) != Desired::Action::kUndo)
      wake();
    return;
  }
  Desired desired{.action = Desired::Action::kUndo};
  if (!is_off) {
    const bool only_shows =
        config.steer_interrupts == "dry-run" ||
        config.mode_for(*node.view->topology, node.node_labels.get()) == Mode::kDryRun;
    desired = {.action = only_shows ? Desired::Action::kDiff : Desired::Action::kApply,
               .interrupts = allocate::desired_interrupts(node, config.interrupts_to_own_cpus)};
  }
  const std::lock_guard lock(mutex_);
  if (desired_ == desired) return;
  desired_ = std::move(desired);
  wake();
}

void InterruptThread::release(v1::ReleaseResponse so_far, bool dry_run, OnReleased on_released) {
  constexpr std::size_t kMostWaiting = 32;
  std::unique_lock lock(mutex_);
  is_released_ = is_released_ || !dry_run;
  if (!dry_run || releases_.size() < kMostWaiting) {
    releases_.push_back({std::move(so_far), dry_run, std::move(on_released)});
    wake();
    return;
  }
  lock.unlock();
  so_far.add_failed("too many dry runs are waiting to list the interrupts");
  on_released(so_far);
}

void InterruptThread::resume() {
  const std::lock_guard lock(mutex_);
  is_released_ = false;
  waiter_.wake();
}

void InterruptThread::steer(Desired desired, bool is_released) {
  const bool is_held_back = desired.action != Desired::Action::kUndo &&
                            (is_released || exists(release_marker_path(state_dir_)));
  if (is_held_back) desired.action = Desired::Action::kUndo;
  const TimePoint now = Clock::now();
  Outcomes outcomes;
  // A dry run that follows real steering gives back what that has taken.
  if (desired.action != Desired::Action::kApply && exists(interrupt_originals_path(state_dir_)))
    actuator_.undo(desired, now, outcomes);
  if (desired.action == Desired::Action::kApply) {
    actuator_.diff(desired, false, now, outcomes);
    actuator_.apply(now);
    outcomes.findings = actuator_.findings();
  }
  if (!outcomes.interrupts.empty())
    log::debug(fmt::format("writing the masks of {}: {}",
                           count_of(outcomes.interrupts.size(), "interrupt"),
                           name_some(texts_of(outcomes.interrupts))));

  if (desired.action == Desired::Action::kDiff && outcomes.findings.empty()) {
    outcomes = {};
    InterruptActuator(actuator_).diff(desired, false, now, outcomes);
    const std::vector<std::string> moves = texts_of(outcomes.interrupts);
    if (std::exchange(previewed_, outcomes.interrupts) != outcomes.interrupts) {
      for (const std::string& move : moves) log::info("steering would move " + move);
    }
    if (!moves.empty())
      outcomes.findings.push_back(
          {.kind = "irq_would_move",
           .message = fmt::format("Steering would move {}: {}.",
                                  count_of(moves.size(), "interrupt"), name_some(moves)),
           .remedy = "The log has them all. To move them, set steer_interrupts: on, in a mode "
                     "other than dry-run."});
  }
  if (is_held_back)
    outcomes.findings.push_back(
        {.kind = "irq_not_steered",
         .instance = "released",
         .message = "No interrupt is steered, since berth release --all has been run.",
         .remedy = "Run berth resume, or set steer_interrupts: off."});
  deliver_({.source = Source::kInterrupts,
            .began = now,
            .readings = {.interrupts = std::make_shared<const InterruptsReading>(
                             InterruptsReading{std::move(outcomes.findings)})},
            .valid_for = std::chrono::minutes(2)});
}

void InterruptThread::run(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const std::optional<Desired> desired = desired_;
    std::vector<Release> releases = std::exchange(releases_, {});
    const bool is_released = is_released_;
    lock.unlock();
    for (Release& release : releases) {
      give_back(actuator_, state_dir_, release.dry_run, release.so_far);
      release.on_released(release.so_far);
    }
    if (desired) steer(*desired, is_released);
    // Under churn, many changes share one pass over thousands of files.
    const TimePoint passed_at = Clock::now();
    if (desired) Waiter().wait_until(stop, passed_at + 500ms);
    waiter_.wait_until(stop, desired ? passed_at + InterruptActuator::kInterval : TimePoint::max());
  }
}

void release_interrupts(const Config& config, bool dry_run, v1::ReleaseResponse& response) {
  InterruptActuator actuator = interrupt_actuator_for(config);
  give_back(actuator, config.state_dir, dry_run, response);
}

}  // namespace berth
