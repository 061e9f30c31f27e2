#include "agent/allocate/engine_cache.h"

#include <set>

#include "agent/allocate/inventory.h"
#include "base/status.h"

namespace berth::allocate {
namespace {

std::vector<DeviceRef> missing_from(const std::vector<DeviceRef>& all,
                                    const std::vector<DeviceRef>& wanted) {
  std::map<DeviceRef::Key, const DeviceRef*> missing;
  for (const DeviceRef& device : wanted) missing.emplace(device.key(), &device);
  for (const DeviceRef& device : all) missing.erase(device.key());
  std::vector<DeviceRef> devices;
  devices.reserve(missing.size());
  for (const auto& [key, device] : missing) devices.push_back(*device);
  return devices;
}

void append(const std::vector<DeviceRef>& more, std::vector<DeviceRef>& devices) {
  devices.insert(devices.end(), more.begin(), more.end());
}

}  // namespace

absl::Status EngineCache::refresh(const Settings& settings,
                                  const std::shared_ptr<const NodeView>& view,
                                  const KubeletSettings& kubelet,
                                  const std::vector<DeviceRef>& given) {
  const bool inputs_changed = view != view_ || settings != settings_;
  bool inventory_changed = false;
  if (inputs_changed) {
    view_ = view;
    settings_ = settings;
    qrm::Inventory inventory = inventory_of(*view, kubelet);
    std::erase_if(inventory.devices, is_cpu_token);
    if (view->allocatable && !view->kubelet.settling) unlisted_devices_.clear();
    append(missing_from(inventory.devices, unlisted_devices_), inventory.devices);
    inventory_changed = inventory != inventory_;
    inventory_ = std::move(inventory);
  }
  if (!given.empty()) {
    const std::vector<DeviceRef> unlisted = missing_from(inventory_.devices, given);
    append(unlisted, inventory_.devices);
    append(unlisted, unlisted_devices_);
    inventory_changed = inventory_changed || !unlisted.empty();
  }
  if (!inputs_changed && !inventory_changed) return status_;

  if (settings.section)
    status_ = build(*settings.section, inventory_changed);
  else if (settings.awaits_node_labels)
    status_ = absl::InvalidArgumentError(
        "the policies depend on the Node's labels, which are yet to be read");
  else
    status_ = absl::InvalidArgumentError("no section of the config's policies fits this node");
  // The last good policy is better than none, but it must follow the machine.
  if (!status_.ok() && engine_) build(engine_->section(), inventory_changed).IgnoreError();
  return status_;
}

absl::Status EngineCache::build(const qrm::Section& section, bool inventory_changed) {
  if (engine_ && !inventory_changed && topology_ == view_->topology &&
      engine_->section() == section)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(qrm::Engine engine, qrm::Engine::make(section, view_->topology, inventory_));
  engine_ = std::make_shared<const qrm::Engine>(std::move(engine));
  topology_ = view_->topology;
  return absl::OkStatus();
}

}  // namespace berth::allocate
