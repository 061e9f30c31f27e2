#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "agent/history/events.h"
#include "agent/history/history_file.h"
#include "agent/reconcile/node_state.h"
#include "base/os/descriptor.h"
#include "base/rate_limit.h"

namespace berth::history {

// Keeps the agent's history. Only its own thread touches the disk, so no method blocks. While the
// disk fails, the latest events wait in memory, and are answered from there.
class HistoryKeeper {
 public:
  using MakeSnapshot = std::function<absl::StatusOr<std::string>(const NodeState&)>;
  using Reply = std::function<void(const absl::StatusOr<v1::History>&)>;

  // `make_snapshot` gives an archive, and is called on the keeper's thread.
  HistoryKeeper(std::string state_dir, MakeSnapshot make_snapshot);
  HistoryKeeper(const HistoryKeeper&) = delete;
  HistoryKeeper& operator=(const HistoryKeeper&) = delete;
  // Records that the agent has stopped.
  ~HistoryKeeper();

  // Call it once this is sure to be the node's agent. Until then nothing is written.
  void start();
  // From the agent's loop only. Records what has changed, and returns it.
  std::vector<ViewChange> follow(const NodeState& node, const std::vector<Silence>& silences,
                                 const Limits& limits, TimePoint now);

  // The rest may be called from any thread. With a `moment`, a snapshot of it may be kept.
  void record(v1::Event event, const NodeState* moment = nullptr);
  // `reply` is called on the keeper's thread.
  void find(const v1::GetHistoryRequest& request, Reply reply);
  [[nodiscard]] FindingTimes finding_times() const;
  [[nodiscard]] bool is_writing() const;

 private:
  struct Entry {
    WallTime time;
    v1::Event event;
    std::shared_ptr<const NodeState> moment;
    std::optional<Sweep> sweep;  // In place of an event.
    std::optional<WallTime> gap_since;
  };
  using Entries = std::deque<Entry>;

  // Call these with mutex_ held.
  void queue(Entry entry);
  std::shared_ptr<const NodeState> keep_moment(const NodeState& node, RateLimit& limit);
  void queue_gaps(const NodeState& node, WallTime time);
  void lose_events_since(WallTime time);
  void queue_sweep_if_due(const NodeState& node, WallTime time, TimePoint now);

  void run(const std::stop_token& stop);
  void flush();
  absl::Status write(const Entries& entries, const Limits& limits);
  absl::Status write_entry(const Entry& entry);
  std::string take_snapshot(const Entry& entry);
  void set_aside(const absl::Status& damage);
  absl::StatusOr<v1::History> answer(const Filter& filter);

  std::string state_dir_;
  MakeSnapshot make_snapshot_;
  RunId run_id_;

  mutable std::mutex mutex_;  // For all up to the loop's own.
  std::condition_variable_any has_work_;
  Entries unwritten_;
  std::vector<std::pair<Filter, Reply>> questions_;
  FindingTimes finding_times_;
  Limits limits_;
  std::uint64_t revision_ = 0;
  absl::Status disk_;
  bool has_lost_events_ = false;  // The file must then be told the whole node again.
  std::optional<WallTime> first_lost_event_;
  // So that a bad hour does not push out the snapshots of the night before.
  RateLimit snapshots_of_errors_{10, std::chrono::minutes(30)};
  RateLimit snapshots_of_refusals_{10, std::chrono::hours(1)};

  // The loop's own.
  std::optional<ChangeTracker> tracker_;
  std::optional<TimePoint> settled_at_;
  std::optional<WallTime> kubelet_lost_at_;
  bool has_swept_findings_ = false;

  // The thread's own.
  Descriptor lock_;
  std::optional<HistoryFile> file_;
  std::pair<WallTime, std::string> last_snapshot_;

  std::jthread thread_;
};

// Removes the history and its snapshots from state_dir.
absl::Status remove_history(const std::string& state_dir);

}  // namespace berth::history
