#include "providers/noise/suspects.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/os/files.h"
#include "model/cgroup_path.h"

namespace berth {
namespace {

int process_of_thread(const HostRoot& root, int thread) {
  const std::string status = read_thread_file(root, thread, "status");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("Tgid:")) return parse_number<int>(line.substr(5)).value_or(thread);
  }
  return thread;
}

// A thread cannot choose its cgroup, as it can its command.
void name_by_cgroup(std::string_view cgroups, const NoiseQuestion& question, NoisyTask& task) {
  task.name = "a host process";
  // "id:controllers:path", one line for each hierarchy.
  for (const std::string_view line : split(cgroups, '\n')) {
    const std::string_view path = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (const std::optional<CgroupOwner> owner = cgroup_owner(path)) {
      auto known = question.names.find(owner->container_id);
      if (known == question.names.end()) known = question.names.find(owner->pod_uid);
      task.kind = NoisyTask::Kind::kContainer;
      task.name =
          known != question.names.end() ? known->second : "the pod " + excerpt(owner->pod_uid);
      return;
    }
    for (const std::string_view part : split(path, '/')) {
      if (part.ends_with(".service") || part.ends_with(".scope")) task.name = excerpt(part);
    }
  }
}

}  // namespace

void Suspects::consider(int thread, const CpuSet& cpus, const NoiseQuestion& question) {
  constexpr std::size_t kMostSuspects = 4096;
  if (by_thread_.contains(thread) || by_thread_.size() >= kMostSuspects) return;
  const std::optional<ThreadFacts> facts =
      parse_thread_facts(read_thread_file(root_, thread, "stat"));
  if (!facts || !cpus.contains(facts->last_cpu)) return;
  const std::optional<ThreadCounters> counters =
      parse_thread_counters(read_thread_file(root_, thread, "schedstat"));
  if (!counters) return;
  NoisyTask task{.kind = NoisyTask::Kind::kKernel,
                 .name = facts->command,
                 .command = facts->command,
                 .pid = thread,
                 .cpu = facts->last_cpu};
  if (!facts->is_kernel_thread) {
    task.kind = NoisyTask::Kind::kHost;
    task.pid = process_of_thread(root_, thread);
    name_by_cgroup(read_thread_file(root_, thread, "cgroup"), question, task);
  }
  by_thread_[thread] = {.task = std::move(task),
                        .start_time = facts->start_time,
                        .since = Clock::now(),
                        .counters = *counters};
}

void Suspects::search(const CgroupTree& tree, const std::vector<const NoiseTarget*>& disturbed,
                      const NoiseQuestion& question) {
  std::map<std::string_view, CpuSet> own_cpus;  // By cgroup.
  CpuSet all;
  for (const NoiseTarget* target : disturbed) {
    if (!target->cgroup.empty()) own_cpus[target->cgroup] = target->cpus;
    all |= target->cpus;
  }
  // Most threads are in cgroups whose cpusets keep them off these CPUs, and are never read.
  for (std::vector<std::pair<std::string, CpuSet>> waiting = {{"", all}}; !waiting.empty();) {
    auto [path, cpus] = std::move(waiting.back());
    waiting.pop_back();
    if (const auto own = own_cpus.find(path); own != own_cpus.end()) cpus -= own->second;
    cpus &= read_id_set<CpuSet>(tree.cpuset_files(path).first).value_or(cpus);
    if (cpus.empty()) continue;
    for (const int thread : threads_of_cgroup(tree, path).value_or(std::vector<int>()))
      consider(thread, cpus, question);
    for (std::string& child : cgroups_below(tree, path))
      waiting.emplace_back(std::move(child), cpus);
  }
}

std::vector<NoisyTask> Suspects::take_activity(const CpuSet& cpus) {
  std::vector<NoisyTask> active;
  // Tells whether it is to be forgotten.
  const auto follow = [&](int thread, Suspect& suspect) {
    const auto counters = cpus.contains(suspect.task.cpu)
                              ? parse_thread_counters(read_thread_file(root_, thread, "schedstat"))
                              : std::nullopt;
    const ThreadCounters& before = suspect.counters;
    if (!counters || (counters->arrivals <= before.arrivals && counters->run_ns <= before.run_ns))
      return true;
    const std::optional<ThreadFacts> facts =
        parse_thread_facts(read_thread_file(root_, thread, "stat"));
    if (!facts || facts->start_time != suspect.start_time || counters->arrivals < before.arrivals ||
        counters->run_ns < before.run_ns)
      return true;

    const TimePoint now = Clock::now();
    const double seconds = to_seconds(now - suspect.since);
    const bool is_still_there = cpus.contains(facts->last_cpu);
    if (is_still_there) suspect.task.cpu = facts->last_cpu;
    NoisyTask& task = active.emplace_back(suspect.task);
    task.arrivals_per_second = static_cast<double>(counters->arrivals - before.arrivals) / seconds;
    task.run_share =
        std::min(1.0, static_cast<double>(counters->run_ns - before.run_ns) / 1e9 / seconds);
    suspect.counters = *counters;
    suspect.since = now;
    return !is_still_there;
  };
  for (auto entry = by_thread_.begin(); entry != by_thread_.end();)
    entry = follow(entry->first, entry->second) ? by_thread_.erase(entry) : std::next(entry);
  return active;
}

}  // namespace berth
