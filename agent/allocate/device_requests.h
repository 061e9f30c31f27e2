#pragma once

// The answers to the kubelet's questions about the devices that Berth offers.

#include <absl/status/statusor.h>

#include <set>
#include <string>
#include <vector>

#include "agent/allocate/device_offers.h"

namespace berth::allocate {

using DeviceIdList = std::vector<std::string>;

// Of GetPreferredAllocation.
struct DeviceChoice {
  DeviceIdList available;
  DeviceIdList required;
  std::size_t count = 0;
};

// What a container needs in order to use its devices.
struct DeviceAccess {
  std::set<std::string> paths;
  std::set<std::string> nvidia_uuids;
  std::set<std::string> cdi_names;
};

// One list for each container. It never fails: that would reject the pod, and this is only advice.
std::vector<DeviceIdList> preferred_devices(const OfferedResource& resource, const NodeState& node,
                                            const std::vector<DeviceChoice>& containers);

// Fails on an id that is unknown or unhealthy.
absl::StatusOr<std::vector<DeviceAccess>> device_access(
    const OfferedResource& resource, const std::vector<DeviceIdList>& containers);

}  // namespace berth::allocate
