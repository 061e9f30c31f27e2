#include "providers/noise/host_tuning.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "providers/cgroup/cgroup_tree.h"
#include "providers/noise/kernel_counters.h"

namespace berth {
namespace {

// Nothing if the command line cannot be read, or has a form such as "all" or "2-N".
std::optional<CpuSet> cpus_without_rcu_callbacks(const HostRoot& root) {
  constexpr std::string_view kKey = "rcu_nocbs=";
  const auto line = read_attribute(root.path("/proc/cmdline"));
  if (!line) return std::nullopt;
  for (const std::string_view word : words(*line)) {
    if (!word.starts_with(kKey)) continue;
    const auto cpus = CpuSet::parse(word.substr(kKey.size()));
    return cpus.ok() ? std::optional(*cpus) : std::nullopt;
  }
  return CpuSet();
}

}  // namespace

HostTuning::HostTuning(HostRoot root) : root_(std::move(root)) {
  const std::string folder = root_.path("/sys/devices/system/cpu/");
  const auto online = read_id_set<CpuSet>(folder + "online");
  if (const auto isolated = read_id_set<CpuSet>(folder + "isolated"))
    boot_lists_.emplace_back("isolcpus", *isolated);
  // The file is absent, or reads "(null)", if there are none. They have no RCU callbacks either.
  const CpuSet tickless = read_id_set<CpuSet>(folder + "nohz_full").value_or(CpuSet());
  if (online) boot_lists_.emplace_back("nohz_full", tickless);
  if (const auto offloaded = cpus_without_rcu_callbacks(root_))
    boot_lists_.emplace_back("rcu_nocbs", *offloaded | tickless);

  if (const auto mask = parse_cpu_mask(
          read_attribute(root_.path("/sys/devices/virtual/workqueue/cpumask")).value_or("")))
    other_users_.emplace_back("workqueues", *mask);
  const auto tree = CgroupTree::find(root_);
  for (const char* unit : {"system.slice", "user.slice", "init.scope"}) {
    const std::string path = std::string("/") + unit;
    if (!tree.ok() || !online || !is_directory(tree->directory("systemd", path))) continue;
    other_users_.emplace_back(
        unit, read_id_set<CpuSet>(tree->cpuset_files(path).first).value_or(*online));
  }
  balances_numa_ = read_number<int>(root_.path("/proc/sys/kernel/numa_balancing")).value_or(0) != 0;
}

void HostTuning::add_power_settings(int cpu, Properties& found) const {
  constexpr int kHarmlessMicroseconds = 10;
  const std::string folder = root_.path(fmt::format("/sys/devices/system/cpu/cpu{}/", cpu));
  if (const auto governor = read_attribute(folder + "cpufreq/scaling_governor");
      governor && governor != "performance")
    found.emplace_back("governor", "the governor is " + excerpt(*governor));
  // Here "n/a" means no sleep at all, and 0 no limit.
  const std::string limit = read_attribute(folder + "power/pm_qos_resume_latency_us").value_or("0");
  if (limit == "n/a") return;
  const int most = parse_number<int>(limit).value_or(0);
  int slowest = 0;
  for (const std::string& state : list_directory(folder + "cpuidle")) {
    const std::string path = fmt::format("{}cpuidle/{}/", folder, state);
    const int latency = read_number<int>(path + "latency").value_or(0);
    if ((most == 0 || latency <= most) && read_number<int>(path + "disable") != 1)
      slowest = std::max(slowest, latency);
  }
  if (slowest > kHarmlessMicroseconds)
    found.emplace_back("idle_latency", fmt::format("waking from idle can take {} us", slowest));
}

Properties HostTuning::weaknesses_for(const CpuSet& cpus) const {
  Properties found;
  for (const auto& [name, allowed] : other_users_) {
    if (allowed.intersects(cpus))
      found.emplace_back(name, fmt::format("{} may use {}", name, name_cpus(allowed)));
  }
  for (const auto& [name, spared] : boot_lists_) {
    if (!spared.includes(cpus))
      found.emplace_back(name, fmt::format("{} lacks {}", name, (cpus - spared).str()));
  }
  if (balances_numa_) found.emplace_back("numa_balancing", "automatic NUMA balancing is on");
  add_power_settings(cpus.first(), found);
  return found;
}

}  // namespace berth
