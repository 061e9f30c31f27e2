#pragma once

#include <optional>

#include "agent/allocate/context.h"

namespace berth::allocate {

// Says whether Berth may decide placements: the config asks for it, the runtime is supported, a
// policy fits, and, to enforce, the kubelet and DRA leave CPUs alone, `berth release --all` is not
// in force and no other agent holds the lock.
class PlacementGate {
 public:
  // Call it before anything else in a step. If the ledger must be closed, the caller closes it.
  [[nodiscard]] bool must_close(const Context& context);
  // Opens the ledger if Berth may decide now. Tells whether it has.
  bool open_if_allowed(Context& context);
  // Only a ledger that was loaded for opening was loaded under the lock.
  void take(const StateDirSynced& state_dir, bool was_for_opening);

  // Whether all it lacks is the lock and the saved ledger.
  [[nodiscard]] bool wants_saved_ledger() const { return wants_saved_ledger_; }
  // Why Berth does not decide as the config says.
  [[nodiscard]] const std::optional<Finding>& finding() const { return finding_; }

 private:
  bool allowed_ = false;
  bool wants_saved_ledger_ = false;
  absl::Status lock_;
  std::optional<PlacementReading> saved_ledger_;
  std::optional<Finding> finding_;
};

}  // namespace berth::allocate
