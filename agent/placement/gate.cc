#include "agent/placement/gate.h"

#include <algorithm>

#include "providers/kubelet/kubelet_provider.h"

namespace berth {

KubeletGate::Verdict KubeletGate::check(const Config& config) {
  const std::vector<std::string> sockets =
      config.kubelet_socket.empty() ? usual_kubelet_sockets(root_) : config.kubelet_socket;
  auto path = std::ranges::find_if(sockets, exists);
  if (path == sockets.end())
    path = std::ranges::find_if(sockets,
                                [](const std::string& one) { return exists(parent_of(one)); });
  if (path == sockets.end()) path = sockets.begin();
  const std::pair socket(*path, identify(*path).value_or(FileIdentity()));

  const std::lock_guard lock(mutex_);
  if (std::exchange(socket_, socket) != socket) files_.read_settings(*path);
  files_.refresh();
  // A kubelet whose checkpoint and config disagree does not start, so the checkpoint is what runs.
  const KubeletState& state = files_.state();
  const auto cpu = state.cpu_checkpoint ? state.cpu_checkpoint->policy : state.settings.cpu_policy;
  const auto memory =
      state.memory_checkpoint ? state.memory_checkpoint->policy : state.settings.memory_policy;
  return {.cpu_policy = cpu.value_or(""),
          .manages_memory = memory == "None",
          .settings = state.settings};
}

std::optional<DeviceCheckpoint> KubeletGate::device_checkpoint() {
  const std::lock_guard lock(mutex_);
  files_.refresh();
  return files_.state().device_checkpoint;
}

Finding KubeletGate::Verdict::refusal() const {
  if (cpu_policy.empty()) {
    return {
        .kind = "enforcement_refused",
        .message =
            "Neither the kubelet's cpu_manager_state nor its config could be read, so it may be "
            "pinning CPUs itself.",
        .remedy =
            "Let Berth read the kubelet's directory, above pod-resources, or set kubelet_socket."};
  }
  return {.kind = "enforcement_refused",
          .message =
              "The kubelet's CPU policy is " + cpu_policy + ", and two CPU managers would fight.",
          .remedy =
              "Drain the node; set cpuManagerPolicy: none and memoryManagerPolicy: None; delete "
              "cpu_manager_state and memory_manager_state; and restart the kubelet."};
}

}  // namespace berth
