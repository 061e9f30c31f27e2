#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>

#include "model/kernel.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

// Reads the CPUs and memory nodes that are in force. It only ever reads.
class CpusetProvider {
 public:
  explicit CpusetProvider(HostRoot root) : root_(std::move(root)) {}

  // Takes container ids, each with the cgroup that the runtime gave, if any.
  absl::StatusOr<KernelReading> read(const std::map<std::string, std::string>& containers);

 private:
  struct Place {
    std::string path;  // Empty if the container has no cgroup that we can see.
    bool has_crun_child = false;
  };

  HostRoot root_;
  std::map<std::string, Place> places_;
  int reads_ = 0;
};

}  // namespace berth
