#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/os/host_root.h"
#include "model/kernel.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

struct UsageTarget {
  std::string container_id;
  std::string cgroup;
  bool detailed = false;  // Also read hugepages, throttling and pressure.
};

// `hugepage_resources` are names such as "hugepages-2Mi". A container that is gone is left out.
absl::StatusOr<UsageReading> read_usage(const HostRoot& root,
                                        const std::vector<UsageTarget>& targets,
                                        const std::vector<std::string>& hugepage_resources);

// Takes the directory of the cpu controller.
std::optional<Throttling> read_throttling(const std::string& directory);
// The same for a container's cgroup, by its path below the mount.
std::optional<Throttling> read_container_throttling(const CgroupTree& tree,
                                                    const std::string& cgroup);
std::optional<Pressure> read_pressure(const std::string& directory);

}  // namespace berth
