#pragma once

#include <string>
#include <vector>

#include "agent/reconcile/node_view.h"

namespace berth {

// A container with exclusive CPUs, or a pod for those of its pod-level CPUs that no container has.
struct CpuHolder {
  const PodView* pod = nullptr;
  const ContainerView* container = nullptr;
  CpuSet cpus;

  [[nodiscard]] std::string name() const {
    return pod->ref.str() + (container != nullptr ? '/' + container->name : "");
  }
  [[nodiscard]] bool known_to_run() const {
    return container != nullptr ? container->running() : pod->state == PodState::kRunning;
  }
};

// Covers the active pods, including those that are unconfirmed since a kubelet restart.
std::vector<CpuHolder> cpu_holders(const NodeView& view);

}  // namespace berth
