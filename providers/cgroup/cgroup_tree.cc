#include "providers/cgroup/cgroup_tree.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "model/cgroup_path.h"

namespace berth {

absl::StatusOr<CgroupTree> CgroupTree::find(const HostRoot& root) {
  std::string mount = root.path("/sys/fs/cgroup");
  if (exists(mount + "/cgroup.controllers")) return CgroupTree(std::move(mount), false);
  if (is_directory(mount + "/cpuset")) return CgroupTree(std::move(mount), true);
  if (list_directory(mount).empty()) return absl::NotFoundError(mount + ": no cgroups are mounted");
  return CgroupTree(std::move(mount), false);
}

std::string CgroupTree::directory(std::string_view controller, std::string_view path) const {
  if (!v1_) return mount_ + std::string(path);
  if (controller == "cpu" && !exists(mount_ + "/cpu")) controller = "cpu,cpuacct";
  return fmt::format("{}/{}{}", mount_, controller, path);
}

std::pair<std::string, std::string> CgroupTree::cpuset_files(std::string_view path) const {
  std::string folder = directory("cpuset", path);
  const auto file = [&](const std::string& what) {
    if (!v1_) return folder + "/cpuset." + what + ".effective";
    const std::string effective = folder + "/cpuset.effective_" + what;
    return exists(effective) ? effective : folder + "/cpuset." + what;
  };
  const std::size_t length = folder.size();
  folder += kCrunChild;
  if (read_attribute(file("cpus")).value_or("").empty()) folder.resize(length);
  return {file("cpus"), file("mems")};
}

std::string hugetlb_name(const std::string& resource) {
  std::string size = resource.substr(resource.find('-') + 1);
  size.back() = 'B';
  return "hugetlb." + size;
}

std::map<std::string, std::string> CgroupTree::search() const {
  std::map<std::string, std::string> found;
  search_below("", 0, found);
  return found;
}

void CgroupTree::search_below(const std::string& path, int depth,
                              std::map<std::string, std::string>& found) const {
  // A custom cgroup root puts kubepods a level or two down; then come class, pod and container.
  constexpr int kDeepestKubepods = 2;
  constexpr int kDeepestContainer = kDeepestKubepods + 3;
  for (const std::string& name : list_directory(directory("cpuset", path))) {
    const std::string child = fmt::format("{}/{}", path, name);
    const bool in_kubepods = child.find("kubepods") != std::string::npos;
    // Most entries are a controller's files, and their names tell so without a system call.
    const bool file = name.find('.') != std::string::npos && !name.ends_with(".slice") &&
                      !name.ends_with(".scope");
    if (file || !is_directory(directory("cpuset", child))) continue;
    if (const auto owner = cgroup_owner(child); owner && !owner->container_id.empty()) {
      found.emplace(owner->container_id, child);
    } else if (depth < (in_kubepods ? kDeepestContainer : kDeepestKubepods)) {
      search_below(child, depth + 1, found);
    }
  }
}

}  // namespace berth
