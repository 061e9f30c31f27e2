#include "providers/noise/cgroup_threads.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/os/files.h"

namespace berth {

std::optional<std::vector<int>> threads_of_cgroup(const CgroupTree& tree, const std::string& path) {
  const auto text = read_attribute(tree.directory("cpuset", path) +
                                   (tree.is_v1() ? "/tasks" : "/cgroup.threads"));
  if (!text) return std::nullopt;
  std::vector<int> threads;
  for (const std::string_view word : words(*text))
    threads.push_back(parse_number<int>(word).value_or(0));
  // The kernel shows 0 for a thread of another PID namespace, and on v1 leaves it out.
  if (std::ranges::count(threads, 0) > 0) return std::nullopt;
  return threads;
}

std::vector<std::string> cgroups_below(const CgroupTree& tree, const std::string& path) {
  constexpr int kDeepest = 32;
  std::vector<std::string> children;
  if (std::ranges::count(path, '/') >= kDeepest) return children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(tree.directory("cpuset", path), error);
       !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    if (std::error_code ignored; entry->is_directory(ignored))
      children.push_back(path + '/' + entry->path().filename().string());
  }
  return children;
}

// /proc/TID alone would sum up the whole process.
std::string read_thread_file(const HostRoot& root, int thread, std::string_view name) {
  return read_attribute(root.path(fmt::format("/proc/{0}/task/{0}/{1}", thread, name)))
      .value_or("");
}

}  // namespace berth
