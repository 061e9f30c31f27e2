#pragma once

#include <optional>
#include <vector>

#include "agent/reconcile/node_state.h"

namespace berth {

// Why a job might be slow, for a container that is pinned or holds a device.
struct ContainerUsage {
  const PodView* pod = nullptr;
  const ContainerView* container = nullptr;
  const Usage* usage = nullptr;
  std::map<std::string, BytesByNode> resident;  // By resource; without zeros.
  std::optional<double> far_from_devices;       // Unknown unless a device has a node.
};

// The results point into `state`.
std::vector<ContainerUsage> container_usage(const NodeState& state);

}  // namespace berth
