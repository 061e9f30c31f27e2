#include "providers/cgroup/cgroup_tree.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "model/cgroup_path.h"

namespace berth {
namespace {

// Most entries are a controller's files, and their names tell so without a system call.
bool may_be_cgroup(std::string_view name) {
  return name.find('.') == std::string_view::npos || name.find(':') != std::string_view::npos ||
         name.ends_with(".slice") || name.ends_with(".scope") || name.ends_with(".service");
}

}  // namespace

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

bool CgroupTree::is_unpopulated(std::string_view path) const {
  // On v1, cgroup.procs leaves out the processes of other PID namespaces.
  if (v1_) return read_number<int>(directory("pids", path) + "/pids.current") == 0;
  return read_attribute(directory("", path) + "/cgroup.events")
      .value_or("")
      .starts_with("populated 0");
}

std::string CgroupTree::find_kubepods() const {
  const auto look_in = [&](const std::string& parent) {
    for (const std::string& name : list_directory(directory("cpuset", parent))) {
      if (std::string path = fmt::format("{}/{}", parent, name); is_kubepods(path)) return path;
    }
    return std::string();
  };
  std::string found = look_in("");
  // The kubelet's cgroupRoot puts it a level down.
  for (const std::string& name : list_directory(directory("cpuset", ""))) {
    if (found.empty() && may_be_cgroup(name)) found = look_in('/' + name);
  }
  return found;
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
    if (!may_be_cgroup(name) || !is_directory(directory("cpuset", child))) continue;
    if (const auto owner = cgroup_owner(child); owner && !owner->container_id.empty()) {
      found.emplace(owner->container_id, child);
    } else if (depth < (in_kubepods ? kDeepestContainer : kDeepestKubepods)) {
      search_below(child, depth + 1, found);
    }
  }
}

}  // namespace berth
