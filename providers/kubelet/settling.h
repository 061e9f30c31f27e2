#pragma once

// A kubelet that is starting answers OK with empty, then partial lists. Berth calls this period
// settling.

#include <optional>

#include "base/os/files.h"
#include "base/units.h"
#include "model/kubelet.h"

namespace berth {

// Tells whether the kubelet started so recently that its lists may still be incomplete.
class SettleTimer {
 public:
  // The times are those at which the read began.
  bool is_settling(const FileIdentity& socket, Duration settle_time, WallTime wall, TimePoint now);

 private:
  std::optional<FileIdentity> socket_;
  TimePoint settled_at_;
};

// Puts back into `current` what `earlier` had and `current` lacks, marked as unconfirmed.
void restore_unconfirmed(const KubeletReading& earlier, KubeletReading& current);

}  // namespace berth
