#pragma once

// Finds the settings of the host's kubelet.

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "base/os/host_root.h"
#include "model/kubelet.h"

namespace berth {

struct FoundSettings {
  KubeletSettings settings;
  std::string root_dir;            // Its --root-dir, as a path of the host. Empty if none was seen.
  std::vector<std::string> files;  // The files and folders that were read, as the agent sees them.
  absl::Status status;             // DataLoss if a config file is malformed.
};

// Merges the kubelet's config file, drop-ins and flags, in its order. The command line names the
// files if the kubelet's process is in view, and otherwise the distribution's usual ones are read.
// Defaults are filled in only if all three are known. `kubelet_directory` is its root directory as
// the agent sees it, or empty.
FoundSettings find_kubelet_settings(const HostRoot& root, const std::string& kubelet_directory);

}  // namespace berth
