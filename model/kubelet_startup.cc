#include "model/kubelet_startup.h"

#include <fmt/format.h>

#include "base/text.h"

namespace berth {
namespace {

using Problems = std::vector<std::string>;

std::string other_policy(const std::string& recorded, const std::string& configured) {
  return fmt::format("it names the policy {}, and the config has {}", recorded, configured);
}

void check_reserved_cpus(const CpuSet& pool, const CpuSet& reserved, bool is_strict,
                         Problems& problems) {
  if (is_strict && pool.intersects(reserved))
    problems.push_back(
        fmt::format("its shared pool has the reserved {}, which strict-cpu-reservation forbids",
                    name_cpus(pool & reserved)));
  if (!is_strict && !pool.includes(reserved))
    problems.push_back(
        fmt::format("its shared pool lacks the reserved {}", name_cpus(reserved - pool)));
}

void compare_node(const std::map<std::string, RecordedMemory>& recorded, const NumaNode& node,
                  const KubeletSettings& settings, Problems& problems) {
  MemoryAmounts actual = node.memory;
  for (const auto& [type, amounts] : recorded) actual.try_emplace(type, 0);
  for (const auto& [type, bytes] : actual) {
    const RecordedMemory was = recorded.contains(type) ? recorded.at(type) : RecordedMemory();
    if (was.total != bytes)
      problems.push_back(
          fmt::format("it records {} {} {} on NUMA node {} than the machine has",
                      Quantity(std::max(was.total, bytes) - std::min(was.total, bytes)).str(),
                      was.total > bytes ? "more" : "less", type, node.id));
    const Quantity reserved = settings.reserved_on(node.id, type);
    if ((settings.reserved_memory || settings.is_complete) &&
        reserved != Quantity(was.system_reserved))
      problems.push_back(fmt::format(
          "it reserves {} of {} on NUMA node {}, and the config's reservedMemory has {}",
          Quantity(was.system_reserved).str(), type, node.id, reserved.str()));
  }
}

}  // namespace

Problems checkpoint_problems(const CpuCheckpoint& checkpoint, const KubeletSettings& settings,
                             const Topology& topology) {
  if (settings.cpu_policy && *settings.cpu_policy != checkpoint.policy)
    return {other_policy(checkpoint.policy, *settings.cpu_policy)};
  if (checkpoint.policy != "static") return {};
  std::map<std::string, CpuSet> by_pod = checkpoint.pod_entries;
  for (const auto& [uid, containers] : checkpoint.entries) {
    for (const auto& [name, cpus] : containers) by_pod[uid] |= cpus;
  }
  const CpuSet& pool = checkpoint.shared_pool;
  // A wholly empty checkpoint is that of a first start.
  if (pool.empty() && by_pod.empty()) return {};
  if (pool.empty()) return {"its shared pool is empty"};

  CpuSet assigned;
  CpuSet doubled;
  for (const auto& [uid, cpus] : by_pod) {
    doubled |= assigned & cpus;
    assigned |= cpus;
  }
  Problems problems;
  const CpuSet reserved = settings.reserved_cpus.value_or(CpuSet());
  // Where the option is unknown, the pool shows it.
  const bool is_strict = settings.cpu_options ? settings.has_cpu_option("strict-cpu-reservation")
                                              : !(pool | assigned).intersects(reserved);
  check_reserved_cpus(pool, reserved, is_strict, problems);
  if (pool.intersects(assigned))
    problems.push_back(
        fmt::format("it has {} both in the shared pool and in a pod", name_cpus(pool & assigned)));
  if (!doubled.empty())
    problems.push_back(fmt::format(
        "it gives {} to two pods, which the kubelet refuses as soon as one of them has ended",
        name_cpus(doubled)));
  if (const CpuSet lost = topology.online - reserved - pool - assigned; !lost.empty())
    problems.push_back(fmt::format(
        "it has lost {}, which neither the shared pool nor a pod has, and no pod can get",
        name_cpus(lost)));
  if (const CpuSet absent = (pool | assigned) - topology.online; !absent.empty())
    problems.push_back(fmt::format("it has {}, offline or absent here", name_cpus(absent)));
  return problems;
}

Problems checkpoint_problems(const MemoryCheckpoint& checkpoint, const KubeletSettings& settings,
                             const Topology& topology) {
  if (settings.memory_policy && *settings.memory_policy != checkpoint.policy)
    return {other_policy(checkpoint.policy, *settings.memory_policy)};
  // A topology from a file may not tell the sizes.
  if (checkpoint.policy != "Static" || checkpoint.totals.empty() ||
      topology.total_memory()[std::string(kMemoryResource)] == 0)
    return {};
  Problems problems;
  for (const auto& [id, recorded] : checkpoint.totals) {
    if (topology.find_node(id) == nullptr)
      problems.push_back(fmt::format("it has NUMA node {}, which the machine lacks", id));
  }
  for (const NumaNode& node : topology.nodes) {
    if (checkpoint.totals.contains(node.id))
      compare_node(checkpoint.totals.at(node.id), node, settings, problems);
    else
      problems.push_back(fmt::format("it lacks NUMA node {}", node.id));
  }
  return problems;
}

}  // namespace berth
