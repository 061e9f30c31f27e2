#pragma once

// What the device plugin says to the kubelet. None of it waits for anything.

#include <absl/status/statusor.h>

#include "agent/allocate/device_offers.h"
#include "protos/deviceplugin.pb.h"

namespace berth {

v1beta1::ListAndWatchResponse device_list(const OfferedResource& resource);

// Never fails: that would reject the pod, and the answer is only advice.
v1beta1::PreferredAllocationResponse preferred_devices(
    const OfferedResource& resource, const NodeState& node,
    const v1beta1::PreferredAllocationRequest& request);

// Fails on an id that is unknown or unhealthy.
absl::StatusOr<v1beta1::ContainerAllocateResponse> allocate_devices(
    const OfferedResource& resource, const v1beta1::ContainerAllocateRequest& request);

}  // namespace berth
