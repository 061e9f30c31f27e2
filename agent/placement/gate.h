#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "config/config.h"
#include "providers/kubelet/kubelet_files.h"

namespace berth {

// Tells whether the kubelet leaves CPUs and memory alone. It goes by the kubelet's files, so it
// works from the first moment after a boot, when most containers start. For any thread.
class KubeletGate {
 public:
  struct Verdict {
    std::string cpu_policy;  // Empty if unknown.
    bool manages_memory = false;
    KubeletSettings settings;

    [[nodiscard]] bool manages_cpus() const { return cpu_policy == "none"; }
    // Why not, and what to do.
    [[nodiscard]] Finding refusal() const;
  };

  explicit KubeletGate(const HostRoot& root) : root_(root), files_(root) {}

  // Cheap while no file has changed.
  Verdict check(const Config& config);
  std::optional<DeviceCheckpoint> device_checkpoint();

 private:
  HostRoot root_;
  std::mutex mutex_;
  KubeletFiles files_;
  std::optional<std::pair<std::string, FileIdentity>> socket_;
};

}  // namespace berth
