#pragma once

#include <optional>
#include <string>

#include "model/cgroup_path.h"

namespace berth {

struct Process {
  std::optional<CgroupOwner> owner;  // Nothing outside pods.
  std::optional<int> innermost_pid;  // What the process calls itself.
};

// Takes a directory such as /proc/1234. It goes by the cgroup, which the process cannot choose,
// and never reads the environment. Nothing if the process is gone.
std::optional<Process> read_process(const std::string& directory);

}  // namespace berth
