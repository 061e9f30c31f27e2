#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"

namespace berth {

inline constexpr std::string_view kAssigned = "assigned";
inline constexpr std::string_view kReleased = "released";
inline constexpr std::string_view kRaised = "raised";
inline constexpr std::string_view kCleared = "cleared";

// Why a finding has ended.
inline constexpr std::string_view kMended = "it was mended";
inline constexpr std::string_view kPodWent = "the pod went";

struct ViewChange {
  std::string_view type;  // One of the four above.
  ContainerRef subject;
  std::string detail;

  // Of an assignment.
  CpuSet cpus;
  std::set<std::string> device_names;

  // Of a finding.
  std::string kind;
  std::optional<Severity> severity;
  std::string_view cause;
};

// Tells which assignments and findings each view has begun or ended.
class ChangeTracker {
 public:
  std::vector<ViewChange> changes_in(const std::shared_ptr<const NodeView>& view,
                                     const std::vector<Silence>& silences = {});

 private:
  std::shared_ptr<const NodeView> last_ = std::make_shared<const NodeView>();
  std::vector<Finding> open_;
};

}  // namespace berth
