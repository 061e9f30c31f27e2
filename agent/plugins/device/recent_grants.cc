#include "agent/plugins/device/recent_grants.h"

#include <fmt/format.h>

namespace berth {

absl::Status RecentGrants::add(const OfferedResource& resource,
                               const std::vector<allocate::DeviceIdList>& containers,
                               TimePoint now) {
  // The kubelet writes a grant to its checkpoint at once, so this is ample.
  constexpr Duration kRemembered = std::chrono::minutes(1);
  const std::lock_guard lock(mutex_);
  decltype(grants_) added;
  for (const allocate::DeviceIdList& ids : containers) {
    for (const std::string& id : ids) {
      const std::pair key(resource.spec.name, resource.share_of(id));
      const auto earlier = grants_.find(key);
      if (earlier != grants_.end() && earlier->second.id != id && now < earlier->second.expires)
        return absl::FailedPreconditionError(fmt::format(
            "{} {} has just been granted as {}", resource.spec.name, id, earlier->second.id));
      added[key] = {.id = id, .expires = now + kRemembered};
    }
  }
  for (auto& [key, grant] : added) grants_[key] = std::move(grant);
  return absl::OkStatus();
}

std::vector<DeviceRef> RecentGrants::all(TimePoint now) {
  const std::lock_guard lock(mutex_);
  std::erase_if(grants_, [&](const auto& entry) { return now >= entry.second.expires; });
  std::vector<DeviceRef> devices;
  devices.reserve(grants_.size());
  for (const auto& [key, grant] : grants_)
    devices.push_back({.resource = key.first, .id = grant.id});
  return devices;
}

}  // namespace berth
