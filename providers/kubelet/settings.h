#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "base/os/host_root.h"
#include "model/kubelet.h"

namespace berth {

// Reads a KubeletConfiguration, in YAML or JSON, over `settings`. Keys that it lacks stay.
absl::Status read_kubelet_config(const std::string& path, KubeletSettings& settings);
// Holds only the known values.
std::string to_yaml(const KubeletSettings& settings);

// What a kubelet uses where it is told nothing.
KubeletSettings default_kubelet_settings();

// Merges the running kubelet's config file, drop-ins and flags, in its order. Defaults are assumed
// only if all three could be read; what went wrong is added to `problems`.
KubeletSettings read_kubelet_settings(const HostRoot& root, const std::string& kubelet_directory,
                                      std::vector<std::string>& problems);

// `flags` are the kubelet's own, by name without dashes. Others are ignored.
void apply_kubelet_flags(const std::multimap<std::string, std::string>& flags,
                         KubeletSettings& settings);

}  // namespace berth
