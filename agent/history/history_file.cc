#include "agent/history/history_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "agent/history/events.h"
#include "base/os/files.h"
#include "base/status.h"

namespace berth::history {
namespace {

using Access = sqlite::Database::Access;

// Times are in milliseconds since 1970. A row covers the time from `since` to `until`, which is
// null while it is open. `run` tells which run of the agent wrote it. `event` is a berth.v1.Event.
constexpr const char* kSchema = R"(
  CREATE TABLE events (
    id INTEGER PRIMARY KEY, type TEXT NOT NULL, subject TEXT NOT NULL, time INTEGER NOT NULL,
    since INTEGER NOT NULL, until INTEGER, carried_over INTEGER NOT NULL DEFAULT 0,
    is_finding_or_refusal INTEGER NOT NULL, run INTEGER NOT NULL, event BLOB NOT NULL);
  CREATE INDEX events_by_end ON events (until, subject);
  CREATE TABLE history (complete_since INTEGER);
  INSERT INTO history VALUES (NULL);
)";

// A commit is not synced, which a kill cannot tell: a sync could hold up that of the ledger.
constexpr const char* kWriterSettings = R"(
  PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
  PRAGMA wal_autocheckpoint = 48; PRAGMA journal_size_limit = 262144;
)";
constexpr std::uint64_t kRoomForLog = 320 * kKiB;

std::int64_t milliseconds_of(WallTime time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

WallTime time_of(std::int64_t milliseconds) {
  return WallTime(std::chrono::milliseconds(
      std::clamp<std::int64_t>(milliseconds, 0, milliseconds_of(WallTime::max()))));
}

// One that cannot be parsed has no type.
v1::Event event_in(std::string_view bytes) {
  v1::Event event;
  if (!event.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) event.Clear();
  return event;
}

bool stays_open(const v1::Event& event) {
  return event.type() == kAssigned || event.type() == kRaised || event.type() == kStopped;
}

bool marks_a_gap(const v1::Event& event) {
  return event.type() == kStarted || event.type() == kStopped || event.type() == kGap;
}

bool may_be_same_pod(const v1::Event& a, const v1::Event& b) {
  return a.pod_uid().empty() || b.pod_uid().empty() || a.pod_uid() == b.pod_uid();
}

// Empty if it may still be there.
std::string_view cause_of_end(const v1::Event& open, const Sweep& sweep) {
  if (!open.pod().empty() && !sweep.active_pods.contains(open.namespace_() + '/' + open.pod()))
    return kPodWent;
  if (open.type() == kAssigned) return "it was given back";
  if (!sweep.covers_findings) return "";
  return sweep.unknown_kinds.contains(open.kind()) ? "its check became unknown" : kMended;
}

}  // namespace

std::string history_path(const std::string& state_dir) { return state_dir + "/history.db"; }

std::string damaged_history_path(const std::string& state_dir) {
  return state_dir + "/history.damaged.db";
}

absl::StatusOr<HistoryFile> HistoryFile::open(const std::string& state_dir, Access access,
                                              RunId run) {
  const std::string path = history_path(state_dir);
  if (access == Access::kRead) {
    RETURN_IF_ERROR(identify(path).status());
  }
  ASSIGN_OR_RETURN(sqlite::Database database, sqlite::Database::open(path, access));
  HistoryFile file(state_dir, std::move(database), run);
  RETURN_IF_ERROR(file.prepare(access));
  return file;
}

absl::Status HistoryFile::prepare(Access access) {
  ASSIGN_OR_RETURN(const std::int64_t format, database_.number("PRAGMA user_version"));
  if (format > kHistoryFormat)
    return absl::DataLossError(fmt::format("{}: is format {}, and this Berth reads up to {}",
                                           history_path(state_dir_), format, kHistoryFormat));
  RETURN_IF_ERROR(database_.run("PRAGMA cache_size = -256"));  // In KiB.
  if (access == Access::kRead) return absl::OkStatus();
  if (format == 0) {
    RETURN_IF_ERROR(database_.run("PRAGMA auto_vacuum = FULL"));
    RETURN_IF_ERROR(transact([&] {
      return database_.run_script(
          fmt::format("{} PRAGMA user_version = {};", kSchema, kHistoryFormat));
    }));
  }
  return database_.run_script(kWriterSettings);
}

absl::StatusOr<std::vector<HistoryFile::OpenRow>> HistoryFile::open_rows(
    const std::string& subject) {
  std::vector<OpenRow> rows;
  const auto take = [&](const sqlite::Row& row) {
    rows.push_back({row.number(0), row.number(1) != 0, event_in(row.bytes(2))});
  };
  RETURN_IF_ERROR(
      subject.empty()
          ? database_.run("SELECT id, carried_over, event FROM events WHERE until IS NULL", {},
                          take)
          : database_.run(
                "SELECT id, carried_over, event FROM events WHERE until IS NULL AND subject = ?1",
                {subject}, take));
  return rows;
}

absl::Status HistoryFile::insert(const v1::Event& event, WallTime since, WallTime time) {
  const std::string bytes = event.SerializeAsString();
  const sqlite::Value until = stays_open(event) ? sqlite::Value(nullptr) : milliseconds_of(time);
  return database_.run(
      "INSERT INTO events (type, subject, time, since, until, is_finding_or_refusal, run, event) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
      {event.type(), subject_key(event), milliseconds_of(time), milliseconds_of(since), until,
       std::int64_t{event.kind().empty() ? 0 : 1}, run_, sqlite::Blob{bytes}});
}

absl::Status HistoryFile::end_row(const OpenRow& row, WallTime time) {
  return database_.run("UPDATE events SET until = ?1 WHERE id = ?2",
                       {milliseconds_of(time), row.id});
}

// An idle agent writes nothing, so after a kill all that is known is the time of its last event.
absl::Status HistoryFile::add_start(v1::Event event, WallTime time) {
  WallTime last = time;
  RETURN_IF_ERROR(database_.run(
      "SELECT time, type FROM events ORDER BY id DESC LIMIT 1", {}, [&](const sqlite::Row& row) {
        last = std::min(time_of(row.number(0)), time);
        event.set_gap_since(format_exact_time(last));
        const bool was_killed = event.type() == kStarted && row.bytes(1) != kStopped;
        *event.mutable_detail() +=
            fmt::format("; {}nothing is recorded for the {} since {}",
                        was_killed ? "the last agent did not stop cleanly, and " : "",
                        format_age(time - last), format_time(last));
      }));
  RETURN_IF_ERROR(database_.run("UPDATE events SET until = since WHERE until IS NULL AND type = ?1",
                                {kStopped}));
  RETURN_IF_ERROR(database_.run("UPDATE events SET carried_over = 1 WHERE until IS NULL"));
  RETURN_IF_ERROR(database_.run("UPDATE history SET complete_since = coalesce(complete_since, ?1)",
                                {milliseconds_of(time)}));
  return insert(event, last, time);
}

absl::Status HistoryFile::add(v1::Event event, WallTime time,
                              const std::function<std::string()>& take_snapshot) {
  const std::string type = event.type();
  if (type == kStarted || type == kGap) return add_start(std::move(event), time);
  if (type == kAssigned || type == kReleased || type == kRaised || type == kCleared) {
    ASSIGN_OR_RETURN(std::vector<OpenRow> rows, open_rows(subject_key(event)));
    // A finding stays the same finding when its pod is recreated.
    std::erase_if(rows, [&](const OpenRow& row) {
      return event.kind().empty() && !may_be_same_pod(row.event, event);
    });
    for (const OpenRow& row : rows) {
      if (row.is_carried_over &&
          (type == kRaised || (type == kAssigned && row.event.detail() == event.detail())))
        return database_.run("UPDATE events SET carried_over = 0 WHERE id = ?1", {row.id});
      // One container can have several findings of a kind.
      if (type == kRaised) continue;
      RETURN_IF_ERROR(end_row(row, time));
    }
  }
  event.set_snapshot(take_snapshot());
  return insert(event, time, time);
}

absl::Status HistoryFile::add_gap(v1::Event event, WallTime since, WallTime time) {
  event.set_gap_since(format_exact_time(since));
  return insert(event, since, time);
}

absl::Status HistoryFile::sweep(const Sweep& sweep, WallTime time) {
  ASSIGN_OR_RETURN(std::vector<OpenRow> rows, open_rows(""));
  for (OpenRow& row : rows) {
    const std::string_view cause = row.is_carried_over ? cause_of_end(row.event, sweep) : "";
    if (cause.empty()) continue;
    RETURN_IF_ERROR(end_row(row, time));
    v1::Event& end = row.event;
    end.set_type(std::string(end.type() == kAssigned ? kReleased : kCleared));
    end.set_time(format_exact_time(time));
    end.set_cause(fmt::format("{} while nothing was recorded", cause));
    end.clear_revision();
    end.clear_snapshot();
    RETURN_IF_ERROR(insert(end, time, time));
  }
  return absl::OkStatus();
}

absl::Status HistoryFile::remove_ended(bool findings_and_refusals, std::int64_t cutoff) {
  const std::int64_t group = findings_and_refusals ? 1 : 0;
  ASSIGN_OR_RETURN(
      const std::int64_t last,
      database_.number(
          "SELECT max(until) FROM events WHERE until <= ?1 AND is_finding_or_refusal = ?2",
          {cutoff, group}));
  if (last == 0) return absl::OkStatus();
  RETURN_IF_ERROR(
      database_.run("UPDATE history SET complete_since = max(complete_since, ?1)", {last}));
  return database_.run("DELETE FROM events WHERE until <= ?1 AND is_finding_or_refusal = ?2",
                       {cutoff, group});
}

absl::Status HistoryFile::prune(const Limits& limits, WallTime now) {
  for (const bool group : {false, true}) {
    RETURN_IF_ERROR(remove_ended(group, milliseconds_of(now - limits.max_age)));
  }
  while (true) {
    ASSIGN_OR_RETURN(
        const std::int64_t bytes,
        database_.number("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
                         "pragma_freelist_count, pragma_page_size"));
    if (bytes + kRoomForLog <= limits.max_bytes) return absl::OkStatus();
    // The larger group loses its oldest tenth, so that pod churn does not push out last night's
    // error.
    std::int64_t group = 0;
    std::int64_t count = 0;
    RETURN_IF_ERROR(
        database_.run("SELECT is_finding_or_refusal, count(*) FROM events WHERE until > 0 GROUP BY "
                      "1 ORDER BY 2 DESC LIMIT 1",
                      {}, [&](const sqlite::Row& row) {
                        group = row.number(0);
                        count = row.number(1);
                      }));
    ASSIGN_OR_RETURN(const std::int64_t cutoff,
                     database_.number("SELECT until FROM events WHERE until > 0 AND "
                                      "is_finding_or_refusal = ?1 ORDER BY until LIMIT 1 OFFSET ?2",
                                      {std::int64_t{group != 0 ? 1 : 0}, count / 10}));
    if (cutoff == 0) return absl::OkStatus();  // All that is left is open.
    RETURN_IF_ERROR(remove_ended(group != 0, cutoff));
  }
}

// `row` has the event's end in its second column.
v1::Event HistoryFile::as_shown(v1::Event event, const sqlite::Row& row) const {
  if (stays_open(event) && !marks_a_gap(event) && !row.is_null(1))
    event.set_ended(format_exact_time(time_of(row.number(1))));
  if (event.snapshot().empty()) return event;
  const std::string path = snapshot_folder(state_dir_) + '/' + event.snapshot();
  event.set_snapshot(exists(path) ? printable(path) : "");
  return event;
}

absl::StatusOr<v1::History> HistoryFile::find(const Filter& filter) {
  v1::History history;
  std::deque<v1::Event> latest;
  bool has_damaged_row = false;
  const auto take = [&](const sqlite::Row& row) {
    v1::Event event = event_in(row.bytes(0));
    // Revisions start again with each run of the agent. A client that asks for the events after
    // some revision must not get those of an earlier run, which may have counted further.
    if (row.number(2) != run_) event.clear_revision();
    has_damaged_row = has_damaged_row || event.type().empty();
    const bool is_wanted =
        filter.at ? marks_a_gap(event) || (event.type() == kAssigned && filter.matches(event))
                  : filter.matches(event);
    constexpr int kMostGaps = 100;
    if (!is_wanted && !event.gap_since().empty() && history.gaps_size() < kMostGaps)
      *history.add_gaps() = event;
    if (!is_wanted) return;
    latest.push_back(as_shown(std::move(event), row));
    if (latest.size() <= kMostEventsInAnswer) return;
    latest.pop_front();
    history.set_older_events(history.older_events() + 1);
  };
  RETURN_IF_ERROR(
      filter.at
          ? database_.run("SELECT event, until, run FROM events WHERE since <= ?1 AND "
                          "coalesce(until > ?1, 1) ORDER BY id",
                          {milliseconds_of(*filter.at)}, take)
          : database_.run(
                "SELECT event, until, run FROM events WHERE time BETWEEN ?1 AND ?2 ORDER BY id",
                {milliseconds_of(filter.since), milliseconds_of(filter.until)}, take));
  if (has_damaged_row)
    return absl::DataLossError(history_path(state_dir_) + ": has an event that cannot be read");
  ASSIGN_OR_RETURN(const std::int64_t complete_since,
                   database_.number("SELECT complete_since FROM history"));
  history.set_complete_since(format_exact_time(time_of(complete_since)));
  for (v1::Event& event : latest) *history.add_events() = std::move(event);
  return history;
}

absl::Status HistoryFile::add_open_gap(WallTime at, v1::History& history) {
  return database_.run("SELECT time, type FROM events ORDER BY id DESC LIMIT 1", {},
                       [&](const sqlite::Row& row) {
                         const WallTime last = time_of(row.number(0));
                         if (row.bytes(1) == kStopped || at <= last) return;
                         v1::Event& gap = *history.add_events();
                         gap.set_type(std::string(kGap));
                         gap.set_time(format_exact_time(last));
                       });
}

absl::StatusOr<FindingTimes> HistoryFile::finding_times() {
  FindingTimes times;
  RETURN_IF_ERROR(database_.run(
      "SELECT subject, min(time) FROM events WHERE until IS NULL AND type = ?1 GROUP BY subject",
      {kRaised},
      [&](const sqlite::Row& row) { times.emplace(row.bytes(0), time_of(row.number(1))); }));
  return times;
}

}  // namespace berth::history
