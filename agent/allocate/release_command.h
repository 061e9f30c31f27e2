#pragma once

#include <optional>
#include <set>
#include <vector>

#include "agent/allocate/context.h"

namespace berth::allocate {

// `berth release --all`: has the actuators undo every placement, and then removes the ledger. A
// state_dir that cannot be written does not stop it. What is not undone when the caller is answered
// stays in the ledger, and is tried again for as long as the release is in force.
//
// While Berth is not enforcing, it also undoes the leftover pins of one pod.
class ReleaseCommand {
 public:
  // Takes the ledger's placements. Since the release is then in force, PlacementGate closes it.
  void begin(Context& context, Release call);
  // For `berth resume`.
  void forget_marker() { wants_marker_ = false; }

  void take(Context& context, const StateDirSynced& state_dir);
  void take(const NodeInspected& inspected);
  void take(Context& context, const Outcomes& outcomes);
  void take(const LedgerSaved& saved);
  // Tells whether the actuators should run now.
  bool advance(Context& context);

  [[nodiscard]] bool is_active() const { return stage_ != Stage::kIdle; }
  [[nodiscard]] bool is_for_one_pod() const { return is_active() && pod_; }
  [[nodiscard]] bool has_callers() const { return !callers_.empty(); }
  [[nodiscard]] bool is_undoing() const { return stage_ == Stage::kUndoing; }
  // Whether the file that keeps a restarted agent from pinning has yet to be written.
  [[nodiscard]] bool wants_marker() const { return wants_marker_; }
  // Only while it is undoing.
  std::shared_ptr<const Desired> desired(const Context& context);

 private:
  enum class Stage : std::uint8_t { kIdle, kLoading, kInspecting, kUndoing, kSaving };

  absl::Status choose_placements(const PlacementReading& saved);
  void start_undo(Context& context);
  void save_what_is_left(Context& context);
  void answer(Context& context, const absl::StatusOr<ReleaseResult>& result);

  Stage stage_ = Stage::kIdle;
  Ticket ticket_ = 0;  // Of what the stage waits for.
  bool is_answered_ = false;
  std::vector<ReplyTo<absl::StatusOr<ReleaseResult>>> callers_;
  TimePoint began_;
  TimePoint stage_began_;
  TimePoint last_pass_;
  std::uint64_t attempt_ = 0;

  std::optional<PodRef> pod_;
  std::vector<Placement> placements_;  // Those to undo.
  PlacementReading rest_;              // What the saved ledger has of other pods.
  std::set<std::string> starting_;     // Ids of containers that were created and have not started.
  std::set<std::string> unfinished_;   // Ids, by the actuators' last report.
  std::set<std::string> updated_;      // Ids.
  std::shared_ptr<const Desired> desired_;
  ReleaseResult result_;

  bool wants_marker_ = false;
  absl::Status marking_;
  absl::Status stage_status_;
};

}  // namespace berth::allocate
