#pragma once

// For looking devices up by resource and id. One resource may have tens of thousands of ids, so
// these hash. The keys point into the DeviceRefs that they were made from, which must outlive them.

#include <absl/hash/hash.h>

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "model/identity.h"

namespace berth {

using DeviceKeys = std::unordered_set<DeviceRef::Key, absl::Hash<DeviceRef::Key>>;
using DevicesByKey =
    std::unordered_map<DeviceRef::Key, const DeviceRef*, absl::Hash<DeviceRef::Key>>;

inline DevicesByKey index_by_key(const std::vector<DeviceRef>& devices) {
  DevicesByKey index(devices.size());
  for (const DeviceRef& device : devices) index.emplace(device.key(), &device);
  return index;
}

}  // namespace berth
