#include "agent/reconcile/checks/check.h"

#include <algorithm>

#include "base/text.h"

namespace berth {

const std::vector<Check>& all_checks() {
  using enum Severity;
  using enum Source;
  using namespace std::chrono_literals;
  // cpu_intruder's pending_for is two of the 10 s cycles on which the kubelet shrinks the shared
  // pool.
  static const std::vector<Check> checks = {
      {"numa_misaligned", std::nullopt, {kKubelet}, 0s, find_numa_misaligned, true},
      {"split_core", std::nullopt, {kKubelet}, 0s, find_split_core, true},
      {"cpu_conflict", std::nullopt, {kKubelet}, 0s, find_cpu_conflict},
      {"cpu_unknown", kError, {kKubelet}, 0s, find_cpu_unknown},
      {"reserved_cpu_held", kWarning, {kKubelet}, 0s, find_reserved_cpu_held},
      {"shared_pool_empty", kError, {kKubelet}, 3s, find_shared_pool_empty},
      {"kubelet_restart_fails",
       kWarning,
       {kKubelet},
       3s,
       find_bad_cpu_checkpoint,
       false,
       lacks_cpu_checkpoint},
      {"kubelet_restart_fails",
       kWarning,
       {kKubelet},
       3s,
       find_bad_memory_checkpoint,
       false,
       lacks_memory_checkpoint},
      {"kubelet_restart_fails", kWarning, {kKubelet}, 3s, find_bad_kubelet_settings},
      {"device_conflict", std::nullopt, {kKubelet}, 3s, find_device_conflict},
      {"device_offered_twice", kWarning, {kKubelet}, 10s, find_device_offered_twice},
      {"claim_unresolved", kInfo, {kKubelet}, 60s, find_claim_unresolved},
      {"dra_cpus_not_exclusive", std::nullopt, {kKubelet}, 10s, find_dra_cpus_not_exclusive},
      {"dra_file_damaged", kWarning, {kKubelet}, 10s, find_dra_file_damaged},
      {"no_healthy_devices",
       kWarning,
       {kKubelet},
       60s,
       find_no_healthy_devices,
       false,
       lacks_device_checkpoint},
      {"gpu_unhealthy", std::nullopt, {kKubelet}, 10s, find_gpu_unhealthy, false, lacks_gpu_health},
      {"gpu_stranded", std::nullopt, {kKubelet}, 20s, find_gpu_stranded},
      {"gpus_across_sockets", std::nullopt, {kKubelet}, 20s, find_gpus_across_sockets},
      {"gpu_cpuset_distant",
       std::nullopt,
       {kKubelet, kRuntime, kKernel},
       20s,
       find_gpu_cpuset_distant},
      {"gpu_remote_memory",
       std::nullopt,
       {kKubelet, kRuntime, kUsage},
       10s,
       find_gpu_remote_memory},
      {"gpu_throttled", std::nullopt, {kKubelet, kRuntime, kUsage}, 10s, find_gpu_throttled},
      {"device_numa_mismatch", kWarning, {kKubelet}, 0s, find_device_numa_mismatch},
      {"device_numa_unknown", kInfo, {kKubelet}, 0s, find_device_numa_unknown},
      {"device_lost", kError, {kKubelet}, 60s, find_device_lost},
      {"device_lost", kWarning, {kKubelet}, 5min, find_resource_lost},
      {"cpuset_drift", kError, {kKubelet, kRuntime, kKernel}, 3s, find_cpuset_drift},
      {"mems_drift", kError, {kKubelet, kRuntime, kKernel}, 3s, find_mems_drift},
      {"cpu_intruder", kWarning, {kKubelet, kRuntime, kKernel}, 20s, find_cpu_intruder},
      {"remote_memory", kWarning, {kKubelet, kRuntime, kUsage}, 10s, find_remote_memory},
      {"gpu_nic_distant", kInfo, {kKubelet}, 0s, find_gpu_nic_distant},
      {"pcie_link_degraded", kWarning, {kKubelet, kPci}, 10s, find_pcie_link_degraded},
      {"irq_on_exclusive_cpu", kInfo, {kKubelet, kPci}, 10s, find_irq_on_exclusive_cpu},
      {"cpu_noise", std::nullopt, {kKubelet, kNoise}, 30s, find_cpu_noise, false, lacks_waits},
      {"gpu_unassigned_use", kWarning, {kKubelet, kRuntime, kNvml}, 60s, find_gpu_unassigned_use},
      {"cgroup_missing", kInfo, {kKubelet, kRuntime, kKernel}, 10s, find_cgroup_missing},
      {"runtime_unsupported", kInfo, {kKubelet}, 0s, find_runtime_unsupported},
      {"steering_ineffective", kWarning, {kKubelet}, 0s, find_steering_ineffective},
      {"pins_left", kWarning, {kPlacement, kKubelet}, 3s, find_pins_left},
      {"enforcement_refused", kError, {kPlacement}, 0s, reported_by_allocator},
      {"placement_failed", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"placement_incomplete", kWarning, {kPlacement}, 3s, reported_by_allocator},
      {"placement_blocked", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"placement_contested", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"placement_outdated", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"exclusive_throttled", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"ledger_unsaved", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"container_unmanaged", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"quota_not_lifted", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"nri_disconnected", kWarning, {kPlacement}, 0s, reported_by_allocator},
      {"nri_stalled", kError, {kPlacement}, 0s, reported_by_allocator},
      {"device_offer_refused", kWarning, {kDevicePlugin}, 0s, reported_by_device_plugin},
      {"cdi_spec_missing", kWarning, {kDevicePlugin}, 0s, reported_by_device_plugin},
      {"irq_not_steered", std::nullopt, {kInterrupts}, 0s, reported_by_interrupt_steering},
      {"irq_would_move", kInfo, {kInterrupts}, 0s, reported_by_interrupt_steering},
  };
  return checks;
}

void add_finding_of(const Check& check, Finding finding, const ReportSettings& settings,
                    Findings& findings) {
  const bool is_silenced = std::ranges::any_of(settings.silences, [&](const Silence& silence) {
    return silence.hides(check.kind, finding.subject.pod);
  });
  if (is_silenced) return;
  finding.kind = check.kind;
  finding.severity = check.severity.value_or(finding.severity);
  if (const auto own = settings.severities.find(check.kind); own != settings.severities.end())
    finding.severity = own->second;
  finding.message = printable(finding.message);
  finding.remedy = printable(finding.remedy);
  findings.push_back(std::move(finding));
}

}  // namespace berth
