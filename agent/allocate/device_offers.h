#pragma once

#include <absl/status/status.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/allocate/device_ids.h"
#include "agent/reconcile/node_state.h"
#include "model/gpu_requests.h"

namespace berth {

// One device that Berth advertises. The kubelet sees it as several ids, one for each share.
struct OfferedDevice {
  NodeSet nodes;
  std::string fault;  // Empty if it is healthy.
  std::vector<std::string> paths;
  std::vector<std::string> nvidia_uuids;
  std::vector<std::string> cdi_names;  // One for each UUID.
  std::string uuid;                    // By which an id may name it. Empty if it has none.
  // By share: the id under which a pod has it, or may have.
  std::map<int, std::string> held_ids;
  bool operator==(const OfferedDevice&) const = default;
};

struct OfferedResource {
  DeviceResource spec;
  // By PCI address. A monitoring resource has the one device "all".
  std::map<std::string, OfferedDevice, std::less<>> devices;
  // Another plugin has registered this resource name, and registering again would displace it.
  bool contested = false;

  // The one id that is advertised for a share. A share that a pod holds keeps that id, whatever
  // form the config asks for. So the pod keeps its device, and the share is not free under another.
  [[nodiscard]] std::string id_of(std::string_view address, int share) const;
  // The id in the form of a PCI address; empty if it names no share that is offered.
  [[nodiscard]] std::string share_of(std::string_view id) const;
  // Takes either form, since the kubelet may still have the list from before a switch. Null if the
  // id names no share that is offered, or one that a pod holds under the other form.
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

  // `also_held` are devices that pods may have, beside those in the view.
  Offers step(const std::vector<DeviceResource>& resources, const NodeState& node,
              const std::vector<DeviceRef>& also_held, TimePoint now);

 private:
  struct Known {
    Card card;
    bool present = false;
  };
  struct OtherPlugin {
    std::string resource;
    TimePoint seen;
  };
  // By device: the resources under which pods have been allocated it through Berth's device plugin.
  using Holders = std::map<std::string, std::set<std::string>>;

  void update_devices(const NodeState& node);
  void note_other_plugin(const DeviceRef& device, TimePoint now);
  void note_dra_drivers(const NodeView& view, TimePoint now);
  void update_other_plugins(const NodeView& view, TimePoint now);
  // The PCI address for a UUID that is known. Anything else is returned as it is.
  [[nodiscard]] std::string address_of(std::string_view device) const;
  [[nodiscard]] Holders find_holders(const NodeView& view) const;
  void add_vanished_devices(const Holders& held, OfferedResource& resource) const;
  void keep_held_ids(const NodeView& view, const std::vector<DeviceRef>& also_held,
                     Offers& offers) const;
  [[nodiscard]] bool has_virtual_functions(const std::string& address) const;

  std::map<std::string, Known> known_;  // By PCI address, as is the next map.
  std::map<std::string, OtherPlugin> other_plugins_devices_;
  std::map<std::string, TimePoint> other_plugins_resources_;
  std::map<std::string, std::set<std::string>> published_by_driver_;  // PCI addresses.
  std::optional<CdiKinds> cdi_kinds_;
};

// Fails if `wanted` lacks an id of `running` that a pod holds, or may hold.
absl::Status check_nothing_is_taken_away(const Offers& running, const Offers& wanted,
                                         const NodeView& view);

}  // namespace berth
