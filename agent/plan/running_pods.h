#pragma once

// The containers that are running, as requests that a policy can be asked about.

#include <vector>

#include "agent/reconcile/node_state.h"

namespace berth {

struct RunningContainer {
  ContainerRef ref;
  PodSpec pod;                // With this one container, and the devices that it has now.
  bool is_described = false;  // By the runtime. If not, some of its requests are unknown.
};

// Berth leaves such a pod alone.
bool is_sandboxed(const NodeState& node, const PodView& pod);

// Oldest pod first, and none that is sandboxed.
std::vector<RunningContainer> running_containers(const NodeState& node);

}  // namespace berth
