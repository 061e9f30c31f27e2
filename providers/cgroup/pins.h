#pragma once

// What enforcement reads of a cgroup.

#include <optional>
#include <string>

#include "model/kernel.h"
#include "model/placement.h"
#include "providers/cgroup/cgroup_tree.h"

namespace berth {

// What is in force. Nothing if the cgroup is not there, is not yet set up, or has no process.
std::optional<Pin> read_pin(const CgroupTree& tree, const std::string& cgroup);

// The CFS quota alone, as in a Pin.
std::optional<std::int64_t> read_quota(const CgroupTree& tree, const std::string& cgroup);

// The CFS period in microseconds; 0 if it cannot be read.
std::int64_t read_period(const CgroupTree& tree, const std::string& cgroup);

// The CFS quota, in thousandths of a CPU. Nothing if there is none, or it cannot be read.
std::optional<std::uint64_t> read_cpu_limit(const CgroupTree& tree, const std::string& cgroup);

// Nothing if there is none, or it cannot be read.
std::optional<std::uint64_t> read_memory_limit(const CgroupTree& tree, const std::string& cgroup);

// The limit of a pool such as "hugepages-2Mi", likewise.
std::optional<std::uint64_t> read_hugepage_limit(const CgroupTree& tree, const std::string& cgroup,
                                                 const std::string& resource);

std::vector<int> read_processes(const CgroupTree& tree, const std::string& cgroup);

}  // namespace berth
