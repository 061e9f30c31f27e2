#pragma once

#include <optional>

#include "agent/actuate/irqbalance.h"
#include "base/os/files.h"
#include "protos/interrupts.pb.h"

namespace berth {

// Keeps a running irqbalance told of Berth's bans, beside its own, also after it restarts.
class IrqbalanceSteering {
 public:
  explicit IrqbalanceSteering(HostRoot root) : root_(std::move(root)) {}

  // Finds irqbalance, and notes its own bans in `originals` if it is to be told something.
  absl::Status prepare(const IrqbalanceBans& wanted, facts::InterruptOriginals& originals);
  // Call it once `originals` is saved. With nothing wanted, it takes irqbalance out of them.
  absl::Status tell(facts::InterruptOriginals& originals);

  [[nodiscard]] bool is_giving_back() const { return wanted_ == IrqbalanceBans(); }
  // Those of its own config, which tuned and CRI-O write.
  [[nodiscard]] const IrqbalanceBans& own_bans() const { return own_; }

 private:
  HostRoot root_;
  std::string socket_;  // Empty if none runs.
  FileIdentity socket_file_;
  IrqbalanceBans own_;
  IrqbalanceBans wanted_;
  std::optional<IrqbalanceBans> told_;  // Nothing if an earlier agent may have told it anything.
};

}  // namespace berth
