#pragma once

#include <optional>

#include "agent/reconcile/node_state.h"
#include "config/config.h"

namespace berth {

// Notices each change of the mode that this node runs in, for the audit trail.
class ModeAudit {
 public:
  // Under the chart a new mode comes with a new agent, and only a saved ledger tells the old one.
  explicit ModeAudit(bool has_ledger) : mode_(has_ledger ? Mode::kEnforce : Mode::kObserve) {}

  // Nothing unless the mode has changed since the last call.
  std::optional<AuditEntry> follow(const std::shared_ptr<const Config>& config,
                                   const NodeState& node);

 private:
  Mode mode_;
  std::shared_ptr<const Config> config_;
};

}  // namespace berth
