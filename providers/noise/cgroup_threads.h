#pragma once

#include <functional>
#include <optional>

#include "providers/cgroup/cgroup_tree.h"
#include "providers/noise/kernel_counters.h"

namespace berth {

// Those of one cgroup alone. Nothing if they cannot be listed, as from another PID namespace.
std::optional<std::vector<int>> threads_of_cgroup(const CgroupTree& tree, const std::string& path);
// The paths of its children.
std::vector<std::string> cgroups_below(const CgroupTree& tree, const std::string& path);

// Empty if the thread has gone.
std::string read_thread_file(const HostRoot& root, int thread, std::string_view name);

}  // namespace berth
