// Finds a kubelet that runs, and would not start again.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/reconcile/checks/check.h"
#include "model/kubelet_startup.h"

namespace berth {
namespace {

constexpr std::string_view kCpuFile = "cpu_manager_state";
constexpr std::string_view kMemoryFile = "memory_manager_state";

KubeletSettings next_settings(const CheckInput& input) {
  const KubeletState& state = input.readings.kubelet->state;
  KubeletSettings settings = state.edited_settings.value_or(state.settings);
  // Given only an amount, the kubelet picks the same CPUs again.
  if (!settings.reserved_cpus && !state.settings.reserved_cpus)
    settings.reserved_cpus = input.view.kubelet.settings.reserved_cpus;
  return settings;
}

std::string failure(std::string_view what, const std::vector<std::string>& problems,
                    const KubeletSettings& settings) {
  return fmt::format(
      "The kubelet will fail at its next start, because of {}: {}.{}", what,
      fmt::join(problems, "; "),
      settings.flags_unseen ? " Its flags are not in view, and may override its config." : "");
}

template <typename Checkpoint>
Findings examine_checkpoint(const std::optional<Checkpoint>& checkpoint, std::string_view file,
                            const CheckInput& input) {
  if (!checkpoint) return {};
  const KubeletSettings settings = next_settings(input);
  const auto problems = checkpoint_problems(*checkpoint, settings, *input.view.topology);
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
  return state.cpu_checkpoint || state.settings.cpu_policy == "none" ? "" : kCpuFile;
}

std::string_view lacks_memory_checkpoint(const CheckInput& input) {
  const KubeletState& state = input.readings.kubelet->state;
  const auto& checkpoint = state.memory_checkpoint;
  if (!checkpoint) return state.settings.memory_policy == "None" ? "" : kMemoryFile;
  // A snapshot may have the checkpoint without its totals.
  const bool needs_totals =
      checkpoint->policy == "Static" && next_settings(input).memory_policy != "None";
  return needs_totals && checkpoint->totals.empty() ? kMemoryFile : "";
}

Findings find_bad_cpu_checkpoint(const CheckInput& input) {
  return examine_checkpoint(input.readings.kubelet->state.cpu_checkpoint, kCpuFile, input);
}

Findings find_bad_memory_checkpoint(const CheckInput& input) {
  return examine_checkpoint(input.readings.kubelet->state.memory_checkpoint, kMemoryFile, input);
}

Findings find_bad_kubelet_settings(const CheckInput& input) {
  const Topology& topology = *input.view.topology;
  const KubeletSettings settings = next_settings(input);
  std::vector<std::string> problems = cpu_settings_problems(settings, topology);
  const auto add = [&](const std::vector<std::string>& more) {
    problems.insert(problems.end(), more.begin(), more.end());
  };
  // A kubelet that runs the Static policy has a reservation, even if these files do not show it.
  if (settings.reserved_memory || input.view.kubelet.settings.memory_policy != "Static")
    add(memory_settings_problems(settings, topology));
  add(topology_settings_problems(settings, topology));
  if (problems.empty()) return {};
  return {{.message = failure("its config", problems, settings),
           .remedy = "Correct the kubelet's config before it restarts or the node reboots."}};
}

}  // namespace berth
