#include "agent/allocate/ledger_findings.h"

#include <fmt/format.h>

#include "agent/allocate/unmanaged.h"

namespace berth::allocate {
namespace {

const char* remedy_for_failure(const Allocation& allocation) {
  return allocation.devices.empty()
             ? "Make room, or lower its request: berth plan tells what would fit."
             : "Make room beside its devices, or recreate the pod. The kubelet chooses devices "
               "without regard to free CPUs, unless the pod requests Berth's cpu_resource.";
}

}  // namespace

std::vector<Finding> findings_of(const Ledger& ledger) {
  std::vector<Finding> findings;
  const auto report = [&](const char* kind, const Placement& placed, const std::string& message,
                          const char* remedy) {
    findings.push_back(
        {.kind = kind, .subject = placed.allocation.owner, .message = message, .remedy = remedy});
  };
  for (const auto& [key, placed] : ledger.refused())
    report("placement_failed", placed, "It was not started, as its rule says. " + placed.failure,
           remedy_for_failure(placed.allocation));
  for (const auto& [key, foreign] : ledger.foreign())
    findings.push_back(foreign_cpuset_finding(foreign.cpuset));
  for (const auto& [key, entry] : ledger.entries()) {
    if (!entry.is_alive()) continue;
    const Placement& placed = entry.placed;
    const CpuSet blocked = ledger.blocked_cpus(entry);
    if (!placed.failure.empty()) {
      report("placement_failed", placed,
             fmt::format("It {} on the shared pool. {}",
                         ledger.options().dry_run ? "would run" : "runs", placed.failure),
             remedy_for_failure(placed.allocation));
    } else if (!entry.outdated.empty() && blocked.empty() &&
               !ledger.is_released(entry.container().pod) && !entry.is_resumed) {
      report("placement_outdated", placed, entry.outdated,
             "Recreate the pod: a placement is never moved.");
    }
    if (entry.has_no_cgroup) findings.push_back(no_cgroup_finding(entry.container()));
    if (!placed.caveat.empty())
      report("placement_incomplete", placed, placed.caveat,
             "If it has devices, recreate the pod once the kubelet answers.");
    if (!blocked.empty())
      report("placement_blocked", placed,
             fmt::format("A runtime hook may have given it a GPU, which an update would take away. "
                         "So it stays on {}, of which none can be given to another container.",
                         name_cpus(blocked)),
             "Restart its pod while Berth enforces through NRI, or have the GPUs injected as "
             "device nodes, through CDI.");
  }
  return findings;
}

}  // namespace berth::allocate
