#include "agent/history/history_keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "base/os/log.h"
#include "base/os/threads.h"
#include "base/os/unix_socket.h"
#include "base/status.h"
#include "model/version.h"

namespace berth::history {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostUnwritten = 5000;

WallTime wall_now() { return std::chrono::system_clock::now(); }

// Before that, an assignment may lack its pod's UID, its devices' names or Berth's own CPUs.
bool shows_whole_assignments(const NodeState& node) {
  return node.view->kubelet.known && node.has_tried(Source::kRuntime) &&
         node.has_tried(Source::kGpu) && node.has_tried(Source::kPlacement);
}

}  // namespace

HistoryKeeper::HistoryKeeper(std::string state_dir, MakeSnapshot make_snapshot)
    : state_dir_(std::move(state_dir)),
      make_snapshot_(std::move(make_snapshot)),
      run_id_(wall_now().time_since_epoch().count()) {
  record(make_event(kStarted, {}, fmt::format("berth {} has started", kVersion)));
}

HistoryKeeper::~HistoryKeeper() { record(make_event(kStopped, {}, "berth has stopped")); }

void HistoryKeeper::start() {
  thread_ = start_thread("berth-history", [this](const std::stop_token& stop) { run(stop); });
}

void HistoryKeeper::queue(Entry entry) {
  v1::Event& event = entry.event;
  event.set_time(format_exact_time(entry.time));
  event.set_revision(revision_);
  if (event.type() == kRaised) finding_times_.try_emplace(subject_key(event), entry.time);
  if (event.type() == kCleared) finding_times_.erase(subject_key(event));
  if (unwritten_.size() >= kMostUnwritten) {
    // Pod churn should not push out last night's error.
    const auto is_churn = [](const Entry& one) {
      return one.event.kind().empty() && one.event.type() != kStarted;
    };
    auto oldest = std::ranges::find_if(unwritten_, is_churn);
    if (oldest == unwritten_.end()) oldest = unwritten_.begin() + 1;
    lose_events_since(oldest->time);
    unwritten_.erase(oldest);
  }
  unwritten_.push_back(std::move(entry));
  has_work_.notify_one();
}

void HistoryKeeper::lose_events_since(WallTime time) {
  has_lost_events_ = true;
  first_lost_event_ = std::min(first_lost_event_.value_or(time), time);
}

void HistoryKeeper::queue_gaps(const NodeState& node, WallTime time) {
  if (has_lost_events_ && disk_.ok() && unwritten_.empty()) {
    has_lost_events_ = has_swept_findings_ = false;
    tracker_.reset();
    settled_at_.reset();
    if (first_lost_event_)
      queue({.time = time,
             .event = make_event(kGap, {}, "the oldest events did not fit in memory"),
             .gap_since = std::exchange(first_lost_event_, std::nullopt)});
    queue({.time = time,
           .event = make_event(kGap, {}, "events were lost to a failing disk or a damaged file")});
  }
  if (tracker_ && !node.ready && !kubelet_lost_at_)
    kubelet_lost_at_ = time - std::chrono::duration_cast<WallTime::duration>(
                                  Clock::now() - node.read_at(Source::kKubelet));
  if (node.ready && kubelet_lost_at_)
    queue({.time = time,
           .event = make_event(
               kGap, {}, "the kubelet did not answer since " + format_time(*kubelet_lost_at_)),
           .gap_since = std::exchange(kubelet_lost_at_, std::nullopt)});
}

std::shared_ptr<const NodeState> HistoryKeeper::keep_moment(const NodeState& node,
                                                            RateLimit& limit) {
  const TimePoint now = Clock::now();
  if (!disk_.ok() || !limit.allows(now)) return nullptr;
  limit.take(now);
  return std::make_shared<const NodeState>(node);
}

void HistoryKeeper::record(v1::Event event, const NodeState* moment) {
  const std::lock_guard lock(mutex_);
  queue({.time = wall_now(),
         .event = std::move(event),
         .moment = moment != nullptr ? keep_moment(*moment, snapshots_of_refusals_) : nullptr});
}

std::vector<ViewChange> HistoryKeeper::follow(const NodeState& node,
                                              const std::vector<Silence>& silences,
                                              const Limits& limits, TimePoint now) {
  const std::lock_guard lock(mutex_);
  const WallTime time = wall_now();
  limits_ = limits;
  revision_ = node.view->revision;
  queue_gaps(node, time);
  if (!tracker_ && !shows_whole_assignments(node)) return {};
  if (!tracker_) tracker_.emplace();
  std::vector<ViewChange> changes = tracker_->changes_in(node.view, silences);
  const auto is_new_error = [](const ViewChange& one) {
    return one.type == kRaised && one.severity == Severity::kError;
  };
  const auto moment = std::ranges::any_of(changes, is_new_error)
                          ? keep_moment(node, snapshots_of_errors_)
                          : nullptr;
  for (const ViewChange& change : changes)
    queue({.time = time,
           .event = to_event(change),
           .moment = is_new_error(change) ? moment : nullptr});
  queue_sweep_if_due(node, time, now);
  return changes;
}

void HistoryKeeper::queue_sweep_if_due(const NodeState& node, WallTime time, TimePoint now) {
  if (has_swept_findings_ || !node.is_settled()) return;
  // By then each source has been asked about the pods that run, and has answered.
  const Duration wait = node.has_pending_findings ? 10min : 30s;
  has_swept_findings_ = settled_at_ && now - *settled_at_ >= wait;
  if (settled_at_ && !has_swept_findings_) return;
  if (!settled_at_) settled_at_ = now;
  Sweep sweep{.covers_findings = has_swept_findings_};
  for (const PodView& pod : node.view->pods) {
    if (pod.is_active()) sweep.active_pods.insert(pod.ref.str());
  }
  for (const UnknownCheck& check : node.view->unknown_checks)
    sweep.unknown_kinds.emplace(check.kind);
  queue({.time = time, .sweep = std::move(sweep)});
}

void HistoryKeeper::find(const v1::GetHistoryRequest& request, Reply reply) {
  constexpr std::size_t kMostQuestions = 8;
  auto filter = Filter::of(request);
  std::unique_lock lock(mutex_);
  if (filter.ok() && questions_.size() < kMostQuestions) {
    questions_.emplace_back(*std::move(filter), std::move(reply));
    has_work_.notify_one();
    return;
  }
  lock.unlock();
  reply(filter.ok() ? absl::UnavailableError("too many questions about the history are waiting")
                    : filter.status());
}

FindingTimes HistoryKeeper::finding_times() const {
  const std::lock_guard lock(mutex_);
  return finding_times_;
}

bool HistoryKeeper::is_writing() const {
  const std::lock_guard lock(mutex_);
  return disk_.ok();
}

void HistoryKeeper::run(const std::stop_token& stop) {
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, stop, [&] { return !unwritten_.empty() || !questions_.empty(); });
    is_last = stop.stop_requested();
    const auto questions = std::exchange(questions_, {});
    lock.unlock();
    flush();
    for (const auto& [filter, reply] : questions) reply(answer(filter));
    // What comes in this pause is written as one.
    lock.lock();
    has_work_.wait_for(lock, stop, disk_.ok() ? 1s : 4s, [&] { return !questions_.empty(); });
  }
}

void HistoryKeeper::flush() {
  std::unique_lock lock(mutex_);
  Entries entries = std::exchange(unwritten_, {});
  const Limits limits = limits_;
  lock.unlock();
  if (entries.empty()) return;
  absl::Status status = write(entries, limits);
  if (absl::IsDataLoss(status)) {
    set_aside(status);
    status = write(entries, limits);
  }
  const auto stored_times = status.ok() ? file_->finding_times() : status;
  if (!status.ok()) file_.reset();

  lock.lock();
  const bool was_ok = std::exchange(disk_, status).ok();
  // The file knows since when a finding is open that an earlier agent has raised.
  if (stored_times.ok() && unwritten_.empty()) finding_times_ = *stored_times;
  if (!status.ok()) {
    for (Entry& entry : entries) entry.moment.reset();
    std::ranges::move(unwritten_, std::back_inserter(entries));
    unwritten_ = std::move(entries);
    if (unwritten_.size() > kMostUnwritten) {
      lose_events_since(unwritten_[1].time);
      unwritten_.erase(unwritten_.begin() + 1, unwritten_.end() - kMostUnwritten + 1);
    }
  }
  lock.unlock();
  if (was_ok && !status.ok())
    log::warning("the history is kept only in memory for now: " + message_of(status));
  if (!was_ok && status.ok()) log::info("the history is written again");
}

absl::Status HistoryKeeper::write(const Entries& entries, const Limits& limits) {
  if (!lock_.valid()) {
    RETURN_IF_ERROR(make_directories(state_dir_));
    ASSIGN_OR_RETURN(lock_, lock_beside(history_path(state_dir_)));
  }
  // Writes to a file that has been deleted would go nowhere.
  if (file_ && !exists(history_path(state_dir_)))
    set_aside(absl::NotFoundError("it has been deleted"));
  if (!file_) {
    ASSIGN_OR_RETURN(file_,
                     HistoryFile::open(state_dir_, sqlite::Database::Access::kCreate, run_id_));
  }
  const std::uint64_t for_snapshots = limits.max_bytes / 4;
  absl::Status status = file_->transact([&]() -> absl::Status {
    for (const Entry& entry : entries) {
      RETURN_IF_ERROR(write_entry(entry));
    }
    return file_->prune({limits.max_age, limits.max_bytes - for_snapshots}, wall_now());
  });
  prune_snapshots(state_dir_, {limits.max_age, for_snapshots}, wall_now());
  return status;
}

absl::Status HistoryKeeper::write_entry(const Entry& entry) {
  if (entry.sweep) return file_->sweep(*entry.sweep, entry.time);
  if (entry.gap_since) return file_->add_gap(entry.event, *entry.gap_since, entry.time);
  return file_->add(entry.event, entry.time, [&] { return take_snapshot(entry); });
}

std::string HistoryKeeper::take_snapshot(const Entry& entry) {
  if (!entry.moment) return "";
  // The errors of one view share a snapshot.
  if (last_snapshot_.first == entry.time) return last_snapshot_.second;
  const auto archive = make_snapshot_(*entry.moment);
  const auto name =
      archive.ok() ? keep_snapshot(state_dir_, entry.time, *archive) : archive.status();
  if (!name.ok()) log::warning("no snapshot is kept: " + message_of(name.status()));
  last_snapshot_ = {entry.time, name.value_or("")};
  return last_snapshot_.second;
}

void HistoryKeeper::set_aside(const absl::Status& damage) {
  file_.reset();
  const std::string aside = damaged_history_path(state_dir_);
  log::warning(
      fmt::format("the history starts afresh, and what is left of the old one goes to {}: {}",
                  aside, message_of(damage)));
  for (const char* suffix : kDatabaseSuffixes) {
    remove_file(aside + suffix).IgnoreError();
    std::rename((history_path(state_dir_) + suffix).c_str(), (aside + suffix).c_str());
  }
  const std::lock_guard lock(mutex_);
  has_lost_events_ = true;
}

absl::StatusOr<v1::History> HistoryKeeper::answer(const Filter& filter) {
  // A full disk can still be read.
  auto reader = HistoryFile::open(state_dir_, sqlite::Database::Access::kRead, run_id_);
  auto stored = reader.ok() ? reader->find(filter) : reader.status();
  if (file_ && absl::IsDataLoss(stored.status())) {
    set_aside(stored.status());
    return with_context(stored.status(), "the history was damaged, and starts afresh");
  }
  const std::lock_guard lock(mutex_);
  if (disk_.ok() || unwritten_.empty()) return stored;
  if (filter.at && *filter.at < unwritten_.front().time) return stored;
  if (filter.at) return with_context(disk_, "the history of that time could not be written");
  v1::History history = std::move(stored).value_or(v1::History());
  if (!history.has_complete_since()) history.set_complete_since(unwritten_.front().event.time());
  history.set_warning(printable(message_of(disk_)));
  for (const Entry& entry : unwritten_) {
    if (!entry.sweep && entry.time >= filter.since && entry.time <= filter.until &&
        filter.matches(entry.event))
      *history.add_events() = entry.event;
  }
  return history;
}

absl::Status remove_history(const std::string& state_dir) {
  absl::Status status = remove_file(lock_path_of(history_path(state_dir)));
  for (const char* suffix : kDatabaseSuffixes) {
    status.Update(remove_file(history_path(state_dir) + suffix));
    status.Update(remove_file(damaged_history_path(state_dir) + suffix));
  }
  remove_tree(snapshot_folder(state_dir));
  return status;
}

}  // namespace berth::history
