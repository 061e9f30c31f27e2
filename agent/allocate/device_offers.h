#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>
#include <vector>

#include "agent/reconcile/node_state.h"
#include "model/gpu_requests.h"

namespace berth {

// What the kubelet knows as several ids, one for each share.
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
  bool contested = false;  // Another plugin has the name, and registering would take it away.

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

// Decides which devices each resource offers. It remembers those that have vanished, which the
// kubelet is to see as unhealthy, and what other plugins offer while they restart. No I/O or clock.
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

  std::map<std::string, Known> known_;  // These two are by PCI address.
  std::map<std::string, OtherPlugin> other_plugins_devices_;
  std::map<std::string, TimePoint> other_plugins_resources_;
};

// Whether the id has the form of ours, which no vendor's plugin uses.
bool is_own_id(std::string_view id);

// Fails if `wanted` lacks an id of `running` that a pod holds, or may hold.
absl::Status check_nothing_is_taken_away(const Offers& running, const Offers& wanted,
                                         const NodeView& view);

}  // namespace berth
