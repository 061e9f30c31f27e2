#pragma once

#include <memory>
#include <vector>

#include "agent/allocate/adoption.h"
#include "agent/allocate/audit_trail.h"
#include "agent/allocate/container_creation.h"
#include "agent/allocate/context.h"
#include "agent/allocate/cpu_token_offer.h"
#include "agent/allocate/ledger_saver.h"
#include "agent/allocate/leftover_pins.h"
#include "agent/allocate/nri_channel.h"
#include "agent/allocate/placement_gate.h"
#include "agent/allocate/pod_release.h"
#include "agent/allocate/release_command.h"
#include "agent/allocate/repair.h"
#include "agent/allocate/resume_command.h"

namespace berth::allocate {

// Owns Berth's decisions: which container has what, and what each cgroup should be.
//
// It has no thread, lock, clock or I/O. Whatever happens comes in as an event, and whatever is to
// be done goes out as an effect. Waiting is a state with a deadline, so the agent and the
// simulation run the same code. In a step, handle() notes the event, and advance() then lets each
// part go as far as it can.
class Allocator {
 public:
  std::vector<Effect> step(Event event, TimePoint now);
  // Call it if step() has thrown. It drops the decisions that were under way, so that one bad
  // container cannot fail every later step, and returns the effects that the step had so far.
  std::vector<Effect> recover(const absl::Status& error);
  // When to step with DeadlinePassed, if nothing else happens before.
  [[nodiscard]] TimePoint next_deadline() const { return context_.next_deadline; }

  [[nodiscard]] const PlacementStats& stats() const { return context_.stats; }
  // Nothing unless Berth is deciding.
  [[nodiscard]] const std::optional<Ledger>& ledger() const { return context_.ledger; }

 private:
  void handle(NodeChanged& event);
  void handle(const DeadlinePassed& /*event*/) {}
  void handle(const ShuttingDown& event);
  void handle(NriConnected& event);
  void handle(const NriDisconnected& event);
  void handle(const PodStarted& event) { creation_.pod_started(context_, event.uid); }
  void handle(const PodStopped& event);
  void handle(CreateContainer& event) { creation_.begin(context_, std::move(event)); }
  void handle(const ContainerStateChanged& event);
  void handle(const ContainerResized& event);
  void handle(const PreferDevices& event);
  void handle(const AllocateDevices& event);
  void handle(const AllocateCpuTokens& event) { CpuTokenOffer::allocate(context_, event); }
  void handle(Release& event);
  void handle(Resume& event);
  void handle(const NodeInspected& event);
  void handle(const ContainersDescribed& event);
  void handle(const StopSignsFound& event) { nri_.take(context_, event); }
  void handle(const StateDirSynced& event);
  void handle(const LedgerSaved& event);
  void handle(const PolicyAnswered& event);
  void handle(const Outcomes& event);

  void advance();
  void open_or_close_ledger();
  void begin_releases();
  void begin_release(Release release);
  void poll_if_due();
  void sync_state_dir();
  void remove_pods_from_policies();
  void advance_nri();
  void actuate_if_due();
  void actuate();
  [[nodiscard]] Desired desired();
  void publish();

  [[nodiscard]] bool has_work() const;
  // Whether it has anything to do to containers, or to decide for them.
  [[nodiscard]] bool is_acting() const;
  [[nodiscard]] bool may_miss_pins(const Release& release) const;
  [[nodiscard]] bool may_place_at_creation() const;
  [[nodiscard]] bool is_repairing() const;
  // Why Berth cannot act on the node.
  [[nodiscard]] absl::Status access_status() const;
  [[nodiscard]] bool is_starting_up() const;

  Context context_;
  PlacementGate gate_;
  LedgerSaver saver_;
  ContainerCreation creation_;
  Adoption adoption_;
  Repair repair_;
  NriChannel nri_;
  CpuTokenOffer token_offer_;
  LeftoverPins leftovers_;
  AuditTrail audit_;
  ReleaseCommand release_command_;
  PodRelease pod_release_;
  ResumeCommand resume_command_;
  // With when each came, while the agent is still finding out what is pinned.
  std::vector<std::pair<Release, TimePoint>> waiting_releases_;
  bool had_work_ = false;

  // A poll reads the kubelet's files and state_dir, and starts a pass of adoption.
  struct Poll {
    bool wanted = false;
    TimePoint last;
    Ticket inspection = 0;  // These two are 0 unless an answer is outstanding.
    Ticket state_dir = 0;
    bool is_opening = false;  // That request takes the lock and loads the ledger, to enforce.
    absl::Status cgroups;
  } poll_;

  // A pass of the actuators.
  struct Pass {
    bool wanted = false;
    TimePoint not_before;
    std::shared_ptr<const Desired> desired;
    std::uint64_t ledger_version = 0;
    std::uint64_t view_revision = 0;
    int calm_passes = 0;  // In a row, with nothing changed and everything in force.
    bool all_in_force = false;
    std::vector<Finding> findings;
  } pass_;

  std::shared_ptr<const PlacementReading> published_;
  std::uint64_t published_version_ = 0;
};

}  // namespace berth::allocate
