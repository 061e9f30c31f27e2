#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/os/host_root.h"
#include "model/kernel.h"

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

}  // namespace berth
