#pragma once

#include <mutex>

#include "agent/history/history_file.h"
#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth {

inline constexpr const char* kAgentReportFile = "agent.json";

// Makes snapshots of what the agent has read. Anyone who reaches its port can fetch one, so they
// have no labels or annotations but those that the config exports.
class SnapshotMaker {
 public:
  // Gives an archive. It may block, and may be called from any thread.
  absl::StatusOr<std::string> make(const NodeState& node, const Config& config,
                                   const history::FindingTimes& finding_times);

 private:
  absl::StatusOr<std::string> topology_xml(const NodeState& node, const Config& config);

  std::mutex mutex_;
  std::shared_ptr<const Topology> exported_;
  std::string xml_;
};

}  // namespace berth
