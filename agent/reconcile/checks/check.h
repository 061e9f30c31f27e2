#pragma once

#include <absl/hash/hash.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "agent/reconcile/node_view.h"
#include "base/units.h"

namespace berth {

// By resource and id.
using DeviceIds = std::unordered_set<std::pair<std::string, std::string>,
                                     absl::Hash<std::pair<std::string, std::string>>>;

// What a check may look at. The readings of its sources are never null.
struct CheckInput {
  const NodeView& view;
  const Readings& readings;
  const ReportSettings& settings;
  const DeviceIds& once_allocatable;
  std::string_view kind;  // Of the check that is being run.
};

using Findings = std::vector<Finding>;

// For a container that a quota throttles, though the kubelet has given it exclusive CPUs.
inline constexpr const char* kLiftQuotaRemedy =
    "Use kubelet 1.33 or later, which asks for no quota on exclusive CPUs. If the kubelet is that "
    "new, check for crun up to 1.21, which sets 1% of a CPU instead: upgrade crun, or use runc.";

struct Check {
  std::string_view kind;
  std::optional<Severity> severity;  // Nothing if each finding has its own.
  // If any of these sources has no reading, the check's result is unknown.
  std::vector<Source> sources;
  // As `for` in a Prometheus rule: how long a finding must last before it is reported.
  Duration pending_for{};
  // Returns the findings that apply now. The Reconciler fills in their kind and severity.
  Findings (*run)(const CheckInput&) = nullptr;
  // It needs only who holds what, so it can also judge a placement that is not in force.
  bool judges_placements = false;
  // Names what else it needs and lacks, which also makes its result unknown. Empty if nothing.
  std::string_view (*lacks)(const CheckInput&) = nullptr;
};

const std::vector<Check>& all_checks();

// Completes a finding that the check has returned, and adds it unless it is silenced.
void add_finding_of(const Check& check, Finding finding, const ReportSettings& settings,
                    Findings& findings);

Findings find_bad_cpu_checkpoint(const CheckInput& input);
Findings find_bad_kubelet_settings(const CheckInput& input);
Findings find_bad_memory_checkpoint(const CheckInput& input);
Findings find_cgroup_missing(const CheckInput& input);
Findings find_claim_unresolved(const CheckInput& input);
Findings find_cpu_conflict(const CheckInput& input);
Findings find_cpu_intruder(const CheckInput& input);
Findings find_cpu_noise(const CheckInput& input);
Findings find_cpu_unknown(const CheckInput& input);
Findings find_cpuset_drift(const CheckInput& input);
Findings find_device_conflict(const CheckInput& input);
Findings find_device_lost(const CheckInput& input);
Findings find_device_numa_mismatch(const CheckInput& input);
Findings find_device_numa_unknown(const CheckInput& input);
Findings find_device_offered_twice(const CheckInput& input);
Findings find_dra_cpus_not_exclusive(const CheckInput& input);
Findings find_dra_file_damaged(const CheckInput& input);
Findings find_gpu_cpuset_distant(const CheckInput& input);
Findings find_gpu_nic_distant(const CheckInput& input);
Findings find_gpu_remote_memory(const CheckInput& input);
Findings find_gpu_stranded(const CheckInput& input);
Findings find_gpu_throttled(const CheckInput& input);
Findings find_gpu_unassigned_use(const CheckInput& input);
Findings find_gpu_unhealthy(const CheckInput& input);
Findings find_gpus_across_sockets(const CheckInput& input);
Findings find_irq_on_exclusive_cpu(const CheckInput& input);
Findings find_mems_drift(const CheckInput& input);
Findings find_no_healthy_devices(const CheckInput& input);
Findings find_numa_misaligned(const CheckInput& input);
Findings find_pcie_link_degraded(const CheckInput& input);
Findings find_pins_left(const CheckInput& input);
Findings find_remote_memory(const CheckInput& input);
Findings find_reserved_cpu_held(const CheckInput& input);
Findings find_resource_lost(const CheckInput& input);
Findings find_runtime_unsupported(const CheckInput& input);
Findings find_shared_pool_empty(const CheckInput& input);
Findings find_split_core(const CheckInput& input);
Findings find_steering_ineffective(const CheckInput& input);
Findings reported_by_allocator(const CheckInput& input);
Findings reported_by_device_plugin(const CheckInput& input);
Findings reported_by_interrupt_steering(const CheckInput& input);

std::string_view lacks_cpu_checkpoint(const CheckInput& input);
std::string_view lacks_device_checkpoint(const CheckInput& input);
std::string_view lacks_gpu_health(const CheckInput& input);
std::string_view lacks_memory_checkpoint(const CheckInput& input);
std::string_view lacks_waits(const CheckInput& input);

}  // namespace berth
