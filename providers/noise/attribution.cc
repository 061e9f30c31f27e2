#include "providers/noise/attribution.h"

#include <algorithm>

namespace berth {
namespace {

// Nothing unless both have each of the CPUs.
template <typename Number>
std::optional<double> growth_over(const CpuSet& cpus, const std::map<int, Number>& before,
                                  const std::map<int, Number>& after) {
  double sum = 0;
  for (const int cpu : cpus) {
    if (!before.contains(cpu) || !after.contains(cpu)) return std::nullopt;
    sum += static_cast<double>(after.at(cpu) - std::min(before.at(cpu), after.at(cpu)));
  }
  return sum;
}

// The sum of their arrivals, and the longest of their waits.
// A thread that has ended has taken its counters along, so its arrivals look foreign.
ThreadCounters growth_of_threads(const std::map<int, ThreadCounters>& before,
                                 const std::map<int, ThreadCounters>& after) {
  ThreadCounters sum;
  for (const auto& [thread, counters] : after) {
    const auto known = before.find(thread);
    const ThreadCounters earlier = known != before.end() ? known->second : ThreadCounters();
    sum.wait_ns =
        std::max(sum.wait_ns, counters.wait_ns - std::min(earlier.wait_ns, counters.wait_ns));
    sum.arrivals += counters.arrivals - std::min(earlier.arrivals, counters.arrivals);
  }
  return sum;
}

// One entry for each name and CPU, worst first. It leaves out those that hardly ran.
std::vector<NoisyTask> summed_by_name(std::vector<NoisyTask> threads) {
  const auto harm = [](const NoisyTask& task) {
    return std::pair(task.run_share, task.arrivals_per_second);
  };
  std::ranges::sort(threads, std::greater(), harm);
  std::vector<NoisyTask> tasks;
  std::map<std::pair<std::string_view, int>, std::size_t> positions;
  for (const NoisyTask& thread : threads) {
    const auto [position, is_new] = positions.try_emplace({thread.name, thread.cpu}, tasks.size());
    if (is_new) {
      tasks.push_back(thread);
      continue;
    }
    NoisyTask& task = tasks[position->second];
    task.arrivals_per_second += thread.arrivals_per_second;
    task.run_share = std::min(1.0, task.run_share + thread.run_share);
  }
  std::erase_if(tasks, [](const NoisyTask& task) {
    return task.arrivals_per_second < 1 && task.run_share < 0.001;
  });
  std::ranges::sort(tasks, std::greater(), harm);
  return tasks;
}

NoiseCause cause_of_loss(const MeasuredNoise& measured, double others_run_share) {
  const ContainerNoise& noise = measured.noise;
  const double waited = noise.waited_seconds.value_or(0);
  if (noise.steal_seconds.value_or(0) > waited) return NoiseCause::kSteal;
  if (2 * measured.throttled_seconds / noise.cpus.size() > waited) return NoiseCause::kQuota;
  if (4 * others_run_share * noise.seconds > waited) return NoiseCause::kOtherTasks;
  if (!noise.foreign_arrivals_per_second) return NoiseCause::kUnknown;
  // An intruder takes turns with the container's threads, and so arrives about as often as they do.
  return 4 * *noise.foreign_arrivals_per_second < measured.own_arrivals_per_second
             ? NoiseCause::kOwnThreads
             : NoiseCause::kUnattributed;
}

}  // namespace

std::optional<MeasuredNoise> noise_between(const NoiseSample& before, const NoiseSample& after,
                                           const std::string& target) {
  if (!before.targets.contains(target) || !after.targets.contains(target)) return std::nullopt;
  const TargetSample& first = before.targets.at(target);
  const TargetSample& last = after.targets.at(target);
  if (first.cpus != last.cpus || first.cgroup != last.cgroup) return std::nullopt;
  const double seconds = to_seconds(after.time - before.time);
  MeasuredNoise measured{.noise = {.cpus = last.cpus, .seconds = seconds},
                         .throttled_seconds = last.throttled_seconds - first.throttled_seconds};
  ContainerNoise& noise = measured.noise;
  if (const auto stolen =
          growth_over(last.cpus, before.stat.steal_seconds, after.stat.steal_seconds))
    noise.steal_seconds = *stolen / last.cpus.size();
  if (first.threads && last.threads) {
    const ThreadCounters own = growth_of_threads(*first.threads, *last.threads);
    noise.waited_seconds = std::min(seconds, static_cast<double>(own.wait_ns) / 1e9);
    measured.own_arrivals_per_second = static_cast<double>(own.arrivals) / seconds;
    // The files are not read at one instant, so the difference can be a little below zero.
    if (const auto all = growth_over(last.cpus, before.arrivals, after.arrivals))
      noise.foreign_arrivals_per_second =
          std::max(0.0, (*all / seconds) - measured.own_arrivals_per_second);
  }
  // The pressure is an average over the busy CPUs, which would hide an intruder on one of many.
  if (first.waited_seconds && last.waited_seconds)
    noise.waited_seconds = std::clamp(*last.waited_seconds - *first.waited_seconds,
                                      noise.waited_seconds.value_or(0), seconds);
  return measured;
}

void attribute_loss(const std::vector<NoisyTask>& suspects, MeasuredNoise& measured) {
  constexpr std::size_t kMostNamed = 8;
  ContainerNoise& noise = measured.noise;
  std::vector<NoisyTask> on_its_cpus;
  std::ranges::copy_if(suspects, std::back_inserter(on_its_cpus),
                       [&](const NoisyTask& task) { return noise.cpus.contains(task.cpu); });
  noise.tasks = summed_by_name(std::move(on_its_cpus));
  if (noise.tasks.size() > kMostNamed) noise.tasks.resize(kMostNamed);

  // A suspect's counters cover other CPUs too, but all together have not arrived more often than
  // the CPUs have seen others arrive.
  double arrivals = 0;
  for (const NoisyTask& task : noise.tasks) arrivals += task.arrivals_per_second;
  const double foreign = noise.foreign_arrivals_per_second.value_or(arrivals);
  const double scale = arrivals > foreign ? foreign / arrivals : 1;
  double run_share = 0;
  for (NoisyTask& task : noise.tasks) {
    task.arrivals_per_second *= scale;
    run_share += task.run_share *= scale;
  }
  noise.unattributed_per_second = std::max(0.0, foreign - arrivals);
  noise.cause = cause_of_loss(measured, run_share);
}

}  // namespace berth
