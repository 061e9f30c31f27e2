#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <string_view>

#include "base/os/host_root.h"

namespace berth {

// crun may put a container's processes in this child of its cgroup.
inline constexpr const char* kCrunChild = "/container";

// "hugetlb.2MB" for "hugepages-2Mi".
std::string hugetlb_name(const std::string& resource);

// The host's cgroup mounts, of either version.
class CgroupTree {
 public:
  static absl::StatusOr<CgroupTree> find(const HostRoot& root);

  [[nodiscard]] bool is_v1() const { return v1_; }
  // Where `controller` keeps the files of the cgroup at `path`.
  [[nodiscard]] std::string directory(std::string_view controller, std::string_view path) const;
  // The files with the CPUs and the memory nodes that are in force.
  [[nodiscard]] std::pair<std::string, std::string> cpuset_files(std::string_view path) const;
  // Whether it is known to hold no process. gVisor makes such a cgroup for each container, and runs
  // the work elsewhere.
  [[nodiscard]] bool is_unpopulated(std::string_view path) const;
  // The path of the cgroup that has all pods. Empty if there is none.
  [[nodiscard]] std::string find_kubepods() const;
  // The path of every container and sandbox, by id.
  [[nodiscard]] std::map<std::string, std::string> search() const;

 private:
  CgroupTree(std::string mount, bool v1) : mount_(std::move(mount)), v1_(v1) {}
  void search_below(const std::string& path, int depth,
                    std::map<std::string, std::string>& found) const;

  std::string mount_;
  bool v1_;
};

}  // namespace berth
