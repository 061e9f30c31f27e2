#include "providers/noise/noise_sample.h"

#include <algorithm>

#include "base/os/files.h"
#include "providers/cgroup/usage.h"

namespace berth {
namespace {

constexpr std::size_t kMostThreadsOfOne = 4096;

// With those of the cgroups below it. Nothing if they are hidden.
std::optional<std::vector<int>> all_threads_below(const CgroupTree& tree,
                                                  const std::string& cgroup) {
  constexpr std::size_t kMostCgroups = 256;
  std::vector<int> all;
  std::vector<std::string> paths = {cgroup};
  for (std::size_t i = 0; i < std::min(paths.size(), kMostCgroups); ++i) {
    const auto threads = threads_of_cgroup(tree, paths[i]);
    if (!threads) return std::nullopt;
    all.insert(all.end(), threads->begin(), threads->end());
    std::ranges::move(cgroups_below(tree, paths[i]), std::back_inserter(paths));
  }
  return all.empty() ? std::nullopt : std::optional(all);
}

void read_threads(const HostRoot& root, const std::vector<int>& threads, TargetSample& target) {
  target.threads.emplace();
  for (const int thread : threads) {
    if (const auto counters = parse_thread_counters(read_thread_file(root, thread, "schedstat")))
      target.threads->emplace(thread, *counters);
  }
  if (!target.threads->empty()) return;
  target.threads.reset();
  target.hides_threads = true;
}

}  // namespace

NoiseSample take_noise_sample(const HostRoot& root, const CgroupTree* tree,
                              const std::vector<NoiseTarget>& targets,
                              const std::set<std::string>& favoured, std::size_t thread_budget) {
  NoiseSample sample{
      .time = Clock::now(),
      .arrivals = parse_cpu_arrivals(read_file(root.path("/proc/schedstat")).value_or("")),
      .stat = parse_proc_stat(read_file(root.path("/proc/stat")).value_or(""))};
  std::vector<std::pair<std::vector<int>, TargetSample*>> others;
  for (const NoiseTarget& target : targets) {
    TargetSample& own =
        sample.targets[target.name] = {.cpus = target.cpus, .cgroup = target.cgroup};
    if (tree == nullptr || target.cgroup.empty()) continue;
    if (const auto pressure = read_pressure(tree->directory("unified", target.cgroup)))
      own.waited_seconds = pressure->total_seconds;
    own.throttled_seconds =
        read_container_throttling(*tree, target.cgroup).value_or(Throttling()).throttled_seconds;
    std::optional<std::vector<int>> threads = all_threads_below(*tree, target.cgroup);
    own.hides_threads = !threads;
    if (!threads || threads->size() > kMostThreadsOfOne) continue;
    // Without the pressure, only its threads tell how long it has waited.
    if (favoured.contains(target.name) || !own.waited_seconds)
      read_threads(root, *threads, own);
    else
      others.emplace_back(*std::move(threads), &own);
  }
  std::ranges::stable_sort(others, {}, [](const auto& one) { return one.first.size(); });
  for (const auto& [threads, own] : others) {
    if (threads.size() > thread_budget) break;
    thread_budget -= threads.size();
    read_threads(root, threads, *own);
  }
  return sample;
}

}  // namespace berth
