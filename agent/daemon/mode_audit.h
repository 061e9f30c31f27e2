#pragma once

#include <optional>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth {

// Notices each change of the mode that this node runs in, for the audit trail.
class ModeAudit {
 public:
  // Under the chart a new mode comes with a new agent, which cannot know the old one. So each start
  // is an entry, but for that of an agent which only observes a node that has no ledger.
  explicit ModeAudit(bool has_ledger) : has_ledger_(has_ledger) {}

  // Nothing unless the mode has changed since the last call.
  std::optional<AuditEntry> follow(const std::shared_ptr<const Config>& config,
                                   const NodeState& node);

 private:
  bool has_ledger_;
  Mode mode_ = Mode::kObserve;
  std::shared_ptr<const Config> config_;
};

}  // namespace berth
