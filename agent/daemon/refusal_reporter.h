#pragma once

#include <mutex>

#include "agent/history/history_keeper.h"
#include "agent/plan/refusal_watch.h"
#include "base/os/worker.h"
#include "config/config.h"

namespace berth {

// Has the kubelet's refusals explained off the agent's loop, and hands the results to the history,
// the log and the Publisher.
class RefusalReporter {
 public:
  // `history` must outlive it. `on_explained` is called on another thread, and must not block.
  RefusalReporter(history::HistoryKeeper& history, std::function<void()> on_explained)
      : history_(&history), on_explained_(std::move(on_explained)) {}

  // None of these blocks.
  void follow(const std::shared_ptr<const Config>& config, const NodeState& node, TimePoint now);
  [[nodiscard]] std::shared_ptr<const std::vector<ExplainedRefusal>> latest() const;
  [[nodiscard]] std::map<std::string, std::uint64_t> counts() const;

 private:
  void report(const RefusalToExplain& refusal, const Config& config);

  history::HistoryKeeper* history_;
  std::function<void()> on_explained_;
  mutable std::mutex mutex_;  // For the next two.
  RefusalWatch watch_;
  std::shared_ptr<const std::vector<ExplainedRefusal>> latest_;
  Worker worker_{"berth-refusals", 16};
};

}  // namespace berth
