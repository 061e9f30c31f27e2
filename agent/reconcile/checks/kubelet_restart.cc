// Finds a kubelet that runs, and would not start again.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "agent/reconcile/checks/check.h"
#include "model/kubelet_startup.h"
#include "model/kubelet_validation.h"

namespace berth {
namespace {

// What the kubelet picks when it is given an amount to reserve, if that fits its first NUMA node.
CpuSet first_cpus(const Topology& topology, std::uint64_t amount) {
  CpuSet picked;
  for (const CpuSet& core : topology.cores) {
    for (const int cpu : core& topology.nodes.front().cpus) {
      if (std::cmp_less(picked.size(), amount)) picked.insert(cpu);
    }
  }
  return picked;
}

KubeletSettings next_settings(const CheckInput& input) {
  const KubeletState& state = input.readings.kubelet->state;
  KubeletSettings settings = state.edited_settings.value_or(state.settings);
  settings.version = input.view.kubelet.settings.version;
  const std::optional<CpuSet>& running = input.view.kubelet.settings.reserved_cpus;
  if (settings.reserved_cpus || !running) return settings;
  const std::uint64_t amount = settings.reserved_amount(kCpuResource).rounded_up();
  const Topology& topology = *input.view.topology;
  // Given the same amount, the kubelet picks the same CPUs again.
  if (!settings.is_complete ||
      (!state.settings.reserved_cpus && std::cmp_equal(amount, running->size())))
    settings.reserved_cpus = running;
  else if (amount > 0 && std::cmp_less_equal(amount, topology.nodes.front().cpus.size()))
    settings.reserved_cpus = first_cpus(topology, amount);
  return settings;
}

std::string failure(std::string_view what, const std::vector<std::string>& problems,
                    const KubeletSettings& settings) {
  return fmt::format(
      "The kubelet will fail at its next start, because of {}: {}.{}", what,
      fmt::join(problems, "; "),
      settings.flags_unseen ? " Its flags are not in view, and may override its config." : "");
}

// Empty unless the file cannot be parsed.
std::vector<std::string> malformation(const char* file, const CheckInput& input) {
  const auto& files = input.readings.kubelet->state.malformed_files;
  if (!files.contains(file)) return {};
  return {fmt::format("it cannot be parsed ({})", files.at(file))};
}

template <typename Checkpoint>
Findings examine_checkpoint(const std::optional<Checkpoint>& checkpoint, const char* file,
                            const CheckInput& input) {
  const KubeletSettings settings = next_settings(input);
  const auto problems = checkpoint
                            ? checkpoint_problems(*checkpoint, settings, *input.view.topology)
                            : malformation(file, input);
  if (problems.empty()) return {};
  return {
      {.instance = std::string(file),
       .message = failure(fmt::format("its checkpoint {}", file), problems, settings),
       .remedy = fmt::format(
           "Before the kubelet restarts or the node reboots: undo the change, if there was one; "
           "or drain the node, stop the kubelet, delete its {} and start it again.",
           file)}};
}

}  // namespace

std::string_view lacks_cpu_checkpoint(const CheckInput& input) {
  const KubeletState& state = input.readings.kubelet->state;
  if (state.malformed_files.contains(kCpuCheckpointName)) return "";
  return state.cpu_checkpoint || state.settings.cpu_policy == "none" ? "" : kCpuCheckpointName;
}

std::string_view lacks_memory_checkpoint(const CheckInput& input) {
  const KubeletState& state = input.readings.kubelet->state;
  if (state.malformed_files.contains(kMemoryCheckpointName)) return "";
  const auto& checkpoint = state.memory_checkpoint;
  if (!checkpoint) return state.settings.memory_policy == "None" ? "" : kMemoryCheckpointName;
  // A snapshot may have the checkpoint without its totals.
  const bool needs_totals =
      checkpoint->policy == "Static" && next_settings(input).memory_policy != "None";
  return needs_totals && checkpoint->totals.empty() ? kMemoryCheckpointName : "";
}

Findings find_bad_cpu_checkpoint(const CheckInput& input) {
  return examine_checkpoint(input.readings.kubelet->state.cpu_checkpoint, kCpuCheckpointName,
                            input);
}

Findings find_bad_memory_checkpoint(const CheckInput& input) {
  return examine_checkpoint(input.readings.kubelet->state.memory_checkpoint, kMemoryCheckpointName,
                            input);
}

Findings find_bad_kubelet_settings(const CheckInput& input) {
  KubeletSettings settings = next_settings(input);
  // A kubelet that runs the Static policy has a reservation, even if these files do not show it.
  if (!settings.reserved_memory && input.view.kubelet.settings.memory_policy == "Static" &&
      settings.memory_policy == "Static")
    settings.memory_policy.reset();
  std::vector<std::string> problems = malformation(kKubeletConfig, input);
  if (problems.empty()) problems = settings_problems(settings, *input.view.topology);
  if (problems.empty()) return {};
  return {{.message = failure("its config", problems, settings),
           .remedy = "Correct the kubelet's config before it restarts or the node reboots."}};
}

}  // namespace berth
