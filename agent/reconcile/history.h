#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "base/units.h"

namespace berth {

struct HistoryEvent {
  WallTime time;
  std::uint64_t revision = 0;
  std::string_view type;  // assigned, released, raised or cleared; or an AuditEntry's.
  ContainerRef subject;
  std::string detail;
  std::optional<Severity> severity;  // Of a finding.
  std::optional<AuditEntry> audit;
};

// The latest assignments, findings and entries of the audit trail. Each kind has its own size
// limit, so that pod churn does not push out last night's error.
class History {
 public:
  static constexpr std::size_t kMaxAssignments = 2000;
  static constexpr std::size_t kMaxFindings = 1000;
  static constexpr std::size_t kMaxAudited = 2000;

  // Returns the events that this view adds.
  std::vector<HistoryEvent> record(const std::shared_ptr<const NodeView>& view, WallTime now);
  void record(AuditEntry entry, std::uint64_t revision, WallTime now);
  // Oldest first.
  [[nodiscard]] std::vector<HistoryEvent> events() const;

 private:
  std::shared_ptr<const NodeView> last_ = std::make_shared<const NodeView>();
  std::vector<Finding> open_;
  std::deque<HistoryEvent> assignments_;
  std::deque<HistoryEvent> findings_;
  std::deque<HistoryEvent> audited_;
};

// "pool shared: from CPUs 0-7 to CPUs 0-3, since ns/a/main took CPUs".
std::string describe(const AuditEntry& entry);

}  // namespace berth
