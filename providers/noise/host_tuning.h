#pragma once

#include <optional>

#include "base/os/host_root.h"
#include "model/identity.h"

namespace berth {

// How the host is set up to keep work off CPUs. A setting that cannot be read is left out.
class HostTuning {
 public:
  explicit HostTuning(HostRoot root);

  // Those settings that leave these CPUs open to noise, each with words for it.
  [[nodiscard]] Properties weaknesses_for(const CpuSet& cpus) const;

 private:
  void add_power_settings(int cpu, Properties& found) const;

  HostRoot root_;
  std::vector<std::pair<const char*, CpuSet>> boot_lists_;   // The CPUs that each spares.
  std::vector<std::pair<const char*, CpuSet>> other_users_;  // The CPUs that each may use.
  bool balances_numa_ = false;
};

}  // namespace berth
