#pragma once

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/node_state.h"

namespace berth {

// The outcome of one attempt to read a source.
struct Observation {
  Source source = Source::kKubelet;
  TimePoint began;
  Readings readings;  // Only the source's own member is set, and not if the attempt failed.
  absl::Status status;
  // If no newer observation comes within this time, the source counts as hung.
  Duration valid_for{};
  BytesByNode free_memory;  // From the hardware.
  // Only what is new has been read. The rest is as old as before, so it confirms no finding.
  bool is_partial = false;
};

struct SwitchedOn {
  Source source = Source::kKubelet;
  Duration valid_for{};
};

struct SwitchedOff {
  Source source = Source::kKubelet;
};

struct ReconcileSettings {
  ReportSettings report;
  Duration max_staleness{};     // How long a failing source's last reading is used.
  bool report_at_once = false;  // For one-shot reads, which cannot wait to see what lasts.
};

struct Tick {};

using Event = std::variant<Observation, SwitchedOn, SwitchedOff, ReconcileSettings, Tick>;

// Keeps each source's latest observation, and builds the view from them. It does no I/O, and has no
// thread or clock.
class Reconciler {
 public:
  // It starts as if each source of `readings` had just been read.
  explicit Reconciler(ReconcileSettings settings, const Readings& readings = {},
                      TimePoint now = {});

  // Returns the sources whose change of state is worth a line in the log.
  std::vector<SourceState> step(const Event& event, TimePoint now);

  [[nodiscard]] NodeState state(TimePoint now) const;
  // The next time after `now` at which a Tick could change something.
  [[nodiscard]] TimePoint next_deadline(TimePoint now) const;
  // The earliest time at which a read of this source could confirm a pending finding, if any.
  [[nodiscard]] std::optional<TimePoint> confirmation_due(Source source) const;

 private:
  struct Tracked {
    SourceState state;
    Duration valid_for{};
    TimePoint last_answer;
    bool overdue = false;
    std::set<absl::StatusCode> reported;  // The errors already logged during this outage.
  };
  struct PendingFinding {
    TimePoint since;
    const Check* check = nullptr;
    std::string uid;  // Of the pod, once known.
    bool firing = false;
  };
  struct CheckResults {
    Findings findings;
    Findings preview_findings;
    std::vector<UnknownCheck> unknown_checks;
  };

  void observe(const Observation& observation, TimePoint now,
               std::vector<SourceState>& changed_sources);
  void set_status(Tracked& source, const absl::Status& status,
                  std::vector<SourceState>& changed_sources);
  void replace_reading(Source source, const Readings& from);
  void expire(TimePoint now, std::vector<SourceState>& changed_sources);
  [[nodiscard]] bool has_confirmed(Source source, const PendingFinding& finding) const;
  [[nodiscard]] bool has_lasted(const PendingFinding& finding) const;
  [[nodiscard]] PendingFinding continue_pending(const std::string& key, const Check& check,
                                                const std::string& uid, TimePoint since) const;
  void remember_allocatable(const NodeView& view);
  CheckResults run_checks(const NodeView& view, TimePoint since);
  void judge_dry_run(const NodeView& view, CheckResults& results) const;
  void set_view(NodeView view, CheckResults results);
  void rebuild(TimePoint since);

  ReconcileSettings settings_;
  Readings readings_;
  BytesByNode free_memory_;
  std::map<Source, Tracked> sources_;
  std::map<std::string, PendingFinding> pending_;
  DeviceIds once_allocatable_;
  std::shared_ptr<const Topology> topology_;
  std::shared_ptr<const NodeView> view_;
  // The view is built in three stages, and a stage that is outdated is redone with those after it.
  bool topology_outdated_ = true;
  bool pods_outdated_ = true;
  bool findings_outdated_ = true;
};

// The state that these readings show, with findings reported at once instead of pending. Used for
// snapshots.
NodeState reconcile_once(const Readings& readings, const ReportSettings& report, TimePoint now);

}  // namespace berth
