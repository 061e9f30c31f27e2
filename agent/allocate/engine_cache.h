#pragma once

#include <memory>
#include <vector>

#include "agent/allocate/events.h"
#include "qrm/engine.h"

namespace berth::allocate {

// The engine for the node as it is now. It is built again only when the policy, the topology or
// what is allocatable has changed.
class EngineCache {
 public:
  // `given` are the devices of a container that is to be placed, which the kubelet may have yet to
  // list. After a failure, engine() still has the last policy that worked, if any has.
  absl::Status refresh(const Settings& settings, const std::shared_ptr<const NodeView>& view,
                       const KubeletSettings& kubelet, const std::vector<DeviceRef>& given);
  [[nodiscard]] const std::shared_ptr<const qrm::Engine>& engine() const { return engine_; }

 private:
  absl::Status build(const qrm::Section& section, bool inventory_changed);

  std::shared_ptr<const qrm::Engine> engine_;
  std::shared_ptr<const Topology> topology_;  // That the engine was built from.
  absl::Status status_;
  std::optional<Settings> settings_;
  std::shared_ptr<const NodeView> view_;
  qrm::Inventory inventory_;
  std::vector<DeviceRef> unlisted_devices_;  // Given to containers while the kubelet had no list.
};

}  // namespace berth::allocate
