#pragma once

// Where the distributions of Kubernetes keep the kubelet's settings.

#include <string>
#include <vector>

#include "base/os/host_root.h"

namespace berth {

// Paths are the host's.
struct Distribution {
  enum class FlagFormat : std::uint8_t { kEnvironment, kMicroK8s, kK3s };

  std::vector<std::string> configs;  // The first that exists is used.
  std::string drop_ins;
  std::vector<std::string> flag_files;  // Later ones win. Any may be missing.
  FlagFormat flag_format = FlagFormat::kEnvironment;
  bool has_all_flags_in_files = false;
};

// The first of which the host has a file; null if there is none.
const Distribution* find_distribution(const HostRoot& root);

}  // namespace berth
