// Finds what disturbs exclusive CPUs: tasks that take their time, and interrupts.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/checks/cpu_holders.h"
#include "base/text.h"

namespace berth {
namespace {

constexpr const char* kInterruptRemedy =
    "Set steer_interrupts, or keep interrupts on the reserved CPUs with irqbalance's "
    "IRQBALANCE_BANNED_CPULIST or the kernel's irqaffinity= and isolcpus=managed_irq.";

// Null unless it was measured on the CPUs that it has now.
const ContainerNoise* noise_of(const CpuHolder& holder, const NoiseReading& reading) {
  const auto found = reading.containers.find(holder.noise_key());
  return found != reading.containers.end() && found->second.cpus == holder.cpus ? &found->second
                                                                                : nullptr;
}

std::string remedy_for_task(const NoisyTask& task, const NodeView& view) {
  if (task.kind == NoisyTask::Kind::kContainer)
    return "That pod's cpuset has these CPUs. Find what has widened it, such as an NRI plugin, and "
           "restart it.";
  if (task.kind == NoisyTask::Kind::kHost) {
    const CpuSet reserved = view.kubelet.settings.reserved_cpus.value_or(CpuSet());
    return fmt::format(
        "Keep the host's processes on the reserved CPUs: systemctl set-property system.slice "
        "AllowedCPUs={}, and the same for user.slice and init.scope.",
        reserved.empty() ? "LIST" : reserved.str());
  }
  if (task.name.starts_with("ksoftirqd/") || task.name.starts_with("irq/")) return kInterruptRemedy;
  if (task.name.starts_with("rcu"))
    return "Add these CPUs to the kernel's rcu_nocbs=, and keep the rcuo threads off them.";
  if (task.name.starts_with("kworker/"))
    return "Take these CPUs out of /sys/devices/virtual/workqueue/cpumask. A worker that is bound "
           "to one CPU does work that was queued there, often by an interrupt.";
  return "Move that kernel thread with taskset, or add these CPUs to the kernel's isolcpus=.";
}

const char* remedy_for_quota(const CpuHolder& holder) {
  if (holder.container == nullptr || !holder.container->placed_by_berth) return kLiftQuotaRemedy;
  return "Berth lifts the quota of a container that it pins, so the limit may be the pod's, or the "
         "runtime has kept it. Set cpuCFSQuota: false in the kubelet's config.";
}

// Its message follows the loss.
Finding finding_for_cause(const CpuHolder& holder, const ContainerNoise& noise,
                          const NodeView& view) {
  constexpr std::size_t kMostNamed = 3;
  if (noise.cause == NoiseCause::kOtherTasks && !noise.tasks.empty()) {
    std::string names;
    for (std::size_t i = 0; i < std::min(noise.tasks.size(), kMostNamed); ++i)
      names += (i > 0 ? "; " : "") + noise.tasks[i].str();
    return {.severity = Severity::kWarning,
            .message = "to other tasks: " + names,
            .remedy = remedy_for_task(noise.tasks.front(), view)};
  }
  if (noise.cause == NoiseCause::kSteal)
    return {.severity = Severity::kWarning,
            .message = "mostly to the hypervisor",
            .remedy = "Give the virtual machine dedicated CPUs."};
  if (noise.cause == NoiseCause::kQuota)
    return {.message = "mostly to its own CPU quota", .remedy = remedy_for_quota(holder)};
  if (noise.cause == NoiseCause::kOwnThreads)
    return {.message = "as its own threads compete for them",
            .remedy = "Run no more busy threads than it has CPUs, or request more CPUs."};
  if (noise.cause == NoiseCause::kUnattributed)
    return {.severity = Severity::kWarning,
            .message = fmt::format("while unattributed tasks arrived {:.0f} times a second",
                                   noise.unattributed_per_second),
            .remedy =
                "Run berth noise on the node, which looks more often. Tasks that end quickly leave "
                "no name, and they may be the container's own, such as exec probes."};
  return {.message = "for a cause that is unknown",
          .remedy = "Run berth noise on the node. It says what it lacks, such as the host's PIDs."};
}

// For a node whose interrupts' rates are unknown: those that have fired since boot.
std::string aimed_interrupts(const CpuHolder& holder, const PciReading& pci, CpuSet& disturbed) {
  const std::set<std::string> own = holder.devices();
  std::map<std::string_view, std::vector<std::string>> by_device;
  for (const Interrupt& interrupt : pci.interrupts) {
    if (!interrupt.cpus.intersects(holder.cpus) || own.contains(interrupt.pci_address)) continue;
    disturbed |= interrupt.cpus & holder.cpus;
    by_device[interrupt.pci_address].push_back(std::to_string(interrupt.number));
  }
  std::vector<std::string> devices;
  devices.reserve(by_device.size());
  for (const auto& [address, numbers] : by_device)
    devices.push_back(fmt::format("{} (IRQ {})", address, name_some(numbers)));
  return name_some(devices);
}

std::string frequent_interrupts(const ContainerNoise& noise, CpuSet& disturbed) {
  std::string names;
  double rate = 0;
  CpuSet cpus;
  for (const NoisyInterrupt& interrupt : noise.interrupts) {
    if (interrupt.is_own || !noise.cpus.contains(interrupt.cpu)) continue;
    names += (names.empty() ? "" : "; ") + interrupt.str();
    rate += interrupt.per_second;
    cpus.insert(interrupt.cpu);
  }
  // Only the most frequent are named, but the total is that of all.
  if (std::ranges::none_of(noise.interrupts, &NoisyInterrupt::is_own))
    rate = noise.interrupts_per_second.value_or(rate);
  if (rate >= kFrequentInterrupts) disturbed = cpus;
  return names;
}

}  // namespace

std::string_view lacks_waits(const CheckInput& input) {
  return input.readings.noise->has_waits ? "" : "containers' cpu.pressure";
}

Findings find_cpu_noise(const CheckInput& input) {
  Findings found;
  for (const CpuHolder& holder : cpu_holders(input.view)) {
    const ContainerNoise* noise = noise_of(holder, *input.readings.noise);
    if (noise == nullptr || noise->cause == NoiseCause::kNone ||
        noise->lost_share() < input.settings.noise_share)
      continue;
    Finding& finding = found.emplace_back(finding_for_cause(holder, *noise, input.view));
    finding.subject = ref_of(*holder.pod, holder.container);
    // A command without an agent measures for a second, which does not show that the loss lasts.
    constexpr double kFewestSecondsForWarning = 3;
    if (noise->seconds < kFewestSecondsForWarning) finding.severity = Severity::kInfo;
    finding.message = fmt::format("It lost {:.0f}% of the time on its {}, {}.",
                                  100 * std::min(1.0, noise->lost_share()), name_cpus(noise->cpus),
                                  finding.message);
  }
  return found;
}

Findings find_irq_on_exclusive_cpu(const CheckInput& input) {
  const NoiseReading* rates = input.readings.noise && input.readings.noise->has_interrupt_counts
                                  ? input.readings.noise.get()
                                  : nullptr;
  Findings found;
  for (const CpuHolder& holder : cpu_holders(input.view)) {
    const ContainerNoise* noise = rates != nullptr ? noise_of(holder, *rates) : nullptr;
    if (rates != nullptr && noise == nullptr) continue;
    CpuSet disturbed;
    const std::string names = noise != nullptr
                                  ? frequent_interrupts(*noise, disturbed)
                                  : aimed_interrupts(holder, *input.readings.pci, disturbed);
    if (disturbed.empty()) continue;
    const bool none_can_move =
        noise != nullptr && std::ranges::all_of(noise->interrupts, [](const NoisyInterrupt& one) {
          return one.is_own || one.is_managed;
        });
    found.push_back(
        {.subject = ref_of(*holder.pod, holder.container),
         .message = fmt::format("Interrupts of other devices land on its {}: {}.",
                                name_cpus(disturbed), names),
         .remedy = none_can_move ? "The kernel manages them, and nobody can move them. They may be "
                                   "the pod's own I/O. If not, boot with isolcpus=managed_irq,LIST."
                                 : kInterruptRemedy});
  }
  return found;
}

}  // namespace berth
