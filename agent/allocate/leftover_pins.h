#pragma once

#include <vector>

#include "agent/allocate/context.h"

namespace berth::allocate {

// The pins that stay when Berth stops enforcing: those of the saved ledger whose cgroups are still
// there. It needs no runtime, which an agent that only observes may not reach.
class LeftoverPins {
 public:
  // Takes over from a ledger that is being closed, so that its CPUs never show as free.
  void keep(std::vector<Placement> placements);
  void take(Context& context, const StateDirSynced& state_dir);
  // Tells whether that was its own inspection.
  bool take(const NodeInspected& inspected);

  [[nodiscard]] bool is_known() const { return is_known_; }
  [[nodiscard]] const std::vector<Placement>& placements() const { return placements_; }
  // Why the saved ledger could not be read.
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  bool is_known_ = false;
  std::vector<Placement> placements_;
  absl::Status status_;
  std::vector<Placement> saved_;  // While their cgroups are looked for.
  Ticket inspection_ = 0;
};

}  // namespace berth::allocate
