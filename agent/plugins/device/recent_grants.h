#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "agent/allocate/device_requests.h"

namespace berth {

// The ids that Allocate has just granted, which the kubelet may have yet to list. A share can have
// two ids while the config switches their form, and must not be granted under both. For any thread.
class RecentGrants {
 public:
  // Fails, and records nothing, if one of the shares has been granted under its other id.
  absl::Status add(const OfferedResource& resource,
                   const std::vector<allocate::DeviceIdList>& containers, TimePoint now);
  [[nodiscard]] std::vector<DeviceRef> all(TimePoint now);

 private:
  struct Grant {
    std::string id;
    TimePoint expires;
  };

  std::mutex mutex_;
  // By the resource's name, and OfferedResource::share_of().
  std::map<std::pair<std::string, std::string>, Grant> grants_;
};

}  // namespace berth
