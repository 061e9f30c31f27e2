#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/kernel.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

struct CpusetTarget {
  std::string_view container_id;
  std::string_view cgroup;  // As the runtime gave it, if it did.
  bool has_own_memory = false;
};

// Reads the CPUs and memory nodes that are in force. It only ever reads.
class CpusetProvider {
 public:
  explicit CpusetProvider(HostRoot root) : root_(std::move(root)) {}

  // Gives the same pointer for as long as nothing changes. With `is_partial`, the containers that
  // it has read before keep their values.
  absl::StatusOr<std::shared_ptr<const KernelReading>> read(
      const std::vector<CpusetTarget>& targets, bool is_partial = false);

 private:
  struct Place {
    Cgroup cgroup;  // Its path is empty if the container has no visible cgroup.
    std::string cpus_file;
    std::string mems_file;
    int last_read = 0;
  };

  static Place locate(const CgroupTree& tree, std::string path);

  HostRoot root_;
  std::map<std::string, Place, std::less<>> places_;  // By container id.
  Place kubepods_;
  int reads_ = 0;
  int whole_reads_ = 0;
  std::shared_ptr<const KernelReading> reading_;
};

}  // namespace berth
