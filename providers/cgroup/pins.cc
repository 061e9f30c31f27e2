#include "providers/cgroup/pins.h"

#include <fmt/format.h>

#include "base/os/files.h"

namespace berth {
namespace {

std::string innermost(const CgroupTree& tree, std::string_view controller,
                      const std::string& cgroup) {
  const std::string directory = tree.directory(controller, cgroup);
  return is_directory(directory + kCrunChild) ? directory + kCrunChild : directory;
}

// v1 writes "no limit" as a number near 2^63.
std::optional<std::uint64_t> read_limit(const std::string& file) {
  const auto limit = read_number<std::uint64_t>(file);
  return limit < std::uint64_t{1} << 50U ? limit : std::nullopt;
}

struct Bandwidth {
  std::int64_t quota = kNoQuota;
  std::int64_t period = 0;
};

std::optional<Bandwidth> read_bandwidth(const CgroupTree& tree, const std::string& cgroup) {
  const std::string folder = tree.directory("cpu", cgroup);
  auto text = read_attribute(folder + (tree.is_v1() ? "/cpu.cfs_quota_us" : "/cpu.max"));
  if (!text) return std::nullopt;
  if (tree.is_v1()) *text += ' ' + read_attribute(folder + "/cpu.cfs_period_us").value_or("");
  const std::vector<std::string_view> fields = split(*text, ' ');
  const auto period = parse_number<std::int64_t>(fields.size() > 1 ? fields[1] : "").value_or(0);
  const auto quota = parse_number<std::int64_t>(fields[0]).value_or(kNoQuota);
  const bool is_unreachable = period > 0 && quota / period >= kUnreachableCpus;
  return Bandwidth{.quota = is_unreachable ? kNoQuota : quota, .period = period};
}

}  // namespace

// Under systemd, crun sets a quota on both the cgroup and its child. Either throttles.
std::optional<std::int64_t> read_quota(const CgroupTree& tree, const std::string& cgroup) {
  std::optional<std::int64_t> quota;
  for (const char* child : {"", kCrunChild}) {
    if (quota.value_or(kNoQuota) != kNoQuota) break;
    if (const auto bandwidth = read_bandwidth(tree, cgroup + child)) quota = bandwidth->quota;
  }
  return quota;
}

std::optional<Pin> read_pin(const CgroupTree& tree, const std::string& cgroup) {
  if (cgroup.empty()) return std::nullopt;
  const auto [cpus_file, mems_file] = tree.cpuset_files(cgroup);
  const auto cpus = read_id_set<CpuSet>(cpus_file);
  const auto mems = read_id_set<NodeSet>(mems_file);
  if (!cpus || cpus->empty() || !mems || tree.is_unpopulated(cgroup)) return std::nullopt;
  return Pin{.cpus = *cpus, .mems = *mems, .quota = read_quota(tree, cgroup)};
}

std::int64_t read_period(const CgroupTree& tree, const std::string& cgroup) {
  return read_bandwidth(tree, cgroup).value_or(Bandwidth()).period;
}

std::optional<std::uint64_t> read_cpu_limit(const CgroupTree& tree, const std::string& cgroup) {
  const auto bandwidth = read_bandwidth(tree, cgroup);
  if (!bandwidth || bandwidth->quota <= 0 || bandwidth->period <= 0) return std::nullopt;
  return bandwidth->quota * 1000 / bandwidth->period;
}

std::optional<std::uint64_t> read_hugepage_limit(const CgroupTree& tree, const std::string& cgroup,
                                                 const std::string& resource) {
  return read_limit(fmt::format("{}/{}.{}", tree.directory("hugetlb", cgroup),
                                hugetlb_name(resource), tree.is_v1() ? "limit_in_bytes" : "max"));
}

std::optional<std::uint64_t> read_memory_limit(const CgroupTree& tree, const std::string& cgroup) {
  return read_limit(innermost(tree, "memory", cgroup) +
                    (tree.is_v1() ? "/memory.limit_in_bytes" : "/memory.max"));
}

std::vector<int> read_processes(const CgroupTree& tree, const std::string& cgroup) {
  const std::string text =
      read_file(innermost(tree, "cpuset", cgroup) + "/cgroup.procs").value_or("");
  std::vector<int> pids;
  for (const std::string_view word : words(text)) {
    // A process of another PID namespace shows as 0.
    if (const auto pid = parse_number<int>(word); pid > 0) pids.push_back(*pid);
  }
  return pids;
}

}  // namespace berth
