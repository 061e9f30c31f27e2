#pragma once

#include <map>
#include <set>

#include "agent/history/history_filter.h"
#include "agent/history/kept_snapshots.h"
#include "base/sqlite/database.h"

namespace berth::history {

inline constexpr std::int64_t kHistoryFormat = 1;
inline constexpr std::size_t kMostEventsInAnswer = 10'000;

std::string history_path(const std::string& state_dir);
std::string damaged_history_path(const std::string& state_dir);
// With its write-ahead log and that log's index, a database is three files.
inline constexpr std::array kDatabaseSuffixes = {"", "-wal", "-shm"};

// Tells the runs of the agent apart. It gives no order, since the clock may have been set back.
using RunId = std::int64_t;
inline constexpr RunId kNoRun = 0;

// When each open finding was raised, by subject_key().
using FindingTimes = std::map<std::string, WallTime>;

// What was open when the agent stopped is carried over, until the node shows it again. A sweep ends
// what it has not shown.
struct Sweep {
  std::set<std::string> active_pods;  // As "namespace/name".
  // Findings take longer to show again. Until they have, only those of pods that went are ended.
  bool covers_findings = false;
  std::set<std::string> unknown_kinds;
};

// The history in SQLite, for one thread. A row is an event. One that begins an assignment or a
// finding also has the time of its end, so that it tells who held what, and stays while it is open.
class HistoryFile {
 public:
  // DATA_LOSS if it is damaged or of a later format. NOT_FOUND if there is none to read. New events
  // belong to `run`, and only the events of that run are shown with their revisions.
  static absl::StatusOr<HistoryFile> open(const std::string& state_dir,
                                          sqlite::Database::Access access, RunId run = kNoRun);

  absl::Status transact(const std::function<absl::Status()>& work) {
    return database_.transact(work);
  }
  // Leaves out an event that only shows again what was carried over. For any other, it calls
  // `take_snapshot`, which returns the name of a kept snapshot, or nothing.
  absl::Status add(v1::Event event, WallTime time,
                   const std::function<std::string()>& take_snapshot);
  // For a time in which the agent ran, but the history may lack changes.
  absl::Status add_gap(v1::Event event, WallTime since, WallTime time);
  absl::Status sweep(const Sweep& sweep, WallTime time);
  absl::Status prune(const Limits& limits, WallTime now);

  absl::StatusOr<v1::History> find(const Filter& filter);
  // For when no agent runs. If the last one was killed, nothing is known since its last event.
  absl::Status add_open_gap(WallTime at, v1::History& history);
  absl::StatusOr<FindingTimes> finding_times();

 private:
  struct OpenRow {
    std::int64_t id = 0;
    bool is_carried_over = false;
    v1::Event event;
  };

  HistoryFile(std::string state_dir, sqlite::Database database, RunId run)
      : state_dir_(std::move(state_dir)), database_(std::move(database)), run_(run) {}

  absl::Status prepare(sqlite::Database::Access access);
  // With no subject, all of them.
  absl::StatusOr<std::vector<OpenRow>> open_rows(const std::string& subject);
  absl::Status insert(const v1::Event& event, WallTime since, WallTime time);
  absl::Status end_row(const OpenRow& row, WallTime time);
  absl::Status add_start(v1::Event event, WallTime time);
  // Removes the rows of that group which ended at `cutoff` or before.
  absl::Status remove_ended(bool findings_and_refusals, std::int64_t cutoff);
  [[nodiscard]] v1::Event as_shown(v1::Event event, const sqlite::Row& row) const;

  std::string state_dir_;
  sqlite::Database database_;
  RunId run_;
};

}  // namespace berth::history
