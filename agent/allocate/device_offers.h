#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>
#include <vector>

#include "agent/reconcile/node_state.h"
#include "model/gpu_requests.h"

namespace berth {

// One device that Berth advertises. The kubelet sees it as several ids, one for each share.
struct OfferedDevice {
  NodeSet nodes;
  std::string fault;  // Empty if it is healthy.
  std::vector<std::string> paths;
  std::vector<std::string> nvidia_uuids;
  bool operator==(const OfferedDevice&) const = default;
};

struct OfferedResource {
  DeviceResource spec;
  // By PCI address. A monitoring resource has the one device "all".
  std::map<std::string, OfferedDevice, std::less<>> devices;
  // Another plugin has registered this resource name, and registering again would displace it.
  bool contested = false;

  // "0000:41:00.0::0". It stays the same across restarts, and whatever `shares` is.
  static std::string id_of(std::string_view device, int share);
  // Null unless the id is offered.
  [[nodiscard]] const OfferedDevice* find(std::string_view id) const;
  bool operator==(const OfferedResource&) const = default;
};

struct Offers {
  std::map<std::string, OfferedResource>
      resources;  // By name; those that have a device or are contested.
  DevicePluginReading report;
  bool operator==(const Offers&) const = default;
};

// Decides which devices each resource advertises. It remembers devices that have vanished, so that
// the kubelet sees them as unhealthy, and remembers other plugins' devices while those plugins
// restart. It does no I/O and reads no clock.
class DeviceOfferTracker {
 public:
  // As long as the kubelet waits for a plugin to come back.
  static constexpr Duration kOtherPluginGracePeriod = std::chrono::minutes(5);

  Offers step(const std::vector<DeviceResource>& resources, const NodeState& node, TimePoint now);

 private:
  struct Known {
    Card card;
    bool present = false;
  };
  struct OtherPlugin {
    std::string resource;
    TimePoint seen;
  };

  void update_devices(const NodeState& node);
  void note_other_plugin(const DeviceRef& device, TimePoint now);
  void update_other_plugins(const NodeView& view, TimePoint now);
  [[nodiscard]] bool has_virtual_functions(const std::string& address) const;

  std::map<std::string, Known> known_;  // By PCI address, as is the next map.
  std::map<std::string, OtherPlugin> other_plugins_devices_;
  std::map<std::string, TimePoint> other_plugins_resources_;
};

// Whether the id has the form that Berth's device plugin uses, which no vendor's plugin does.
bool is_own_id(std::string_view id);

// Fails if `wanted` lacks an id of `running` that a pod holds, or may hold.
absl::Status check_nothing_is_taken_away(const Offers& running, const Offers& wanted,
                                         const NodeView& view);

}  // namespace berth
