#pragma once

#include "agent/reconcile/node_view.h"

namespace berth::allocate {

// The devices from DRA that a container should be placed beside, as policies take them.
// `pod` is null if the kubelet's List does not tell of it, and the checkpoint must. `device_nodes`
// are the container's own, which settle what the kubelet leaves open.
std::vector<DeviceRef> claimed_devices(const ContainerRef& container, const PodView* pod,
                                       const std::set<std::string>& device_nodes,
                                       const Topology& topology, const DraState& files);

}  // namespace berth::allocate
