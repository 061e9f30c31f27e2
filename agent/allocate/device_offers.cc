#include "agent/allocate/device_offers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/workload.h"

namespace berth {
namespace {

constexpr std::string_view kAllDevices = "all";

// Splits an id made by id_of() into its device and share number. Nothing for any other id.
std::optional<std::pair<std::string_view, int>> parse_own_id(std::string_view id) {
  const std::size_t colons = id.rfind("::");
  if (colons == std::string_view::npos) return std::nullopt;
  const std::string_view device = id.substr(0, colons);
  const int share = parse_number<std::uint16_t>(id.substr(colons + 2)).value_or(0);
  if ((device != kAllDevices && normalise_pci_address(device) != device) ||
      OfferedResource::id_of(device, share) != id)
    return std::nullopt;
  return std::pair(device, share);
}

// A management controller's display is a DRM card too, so a resource selects it only by naming its
// vendor or driver.
bool selects(const DeviceResource& resource, const Card& card) {
  const Device& device = card.device;
  const bool specific = resource.vendor || !resource.pci_ids.empty() || !resource.driver.empty();
  return (device.kind == DeviceKind::kGpu || specific) &&
         resource.vendor.value_or(device.vendor_id) == device.vendor_id &&
         (!resource.product || resource.product->matches(device.product)) &&
         (resource.pci_ids.empty() ||
          std::ranges::count(resource.pci_ids, PciId::of(device)) > 0) &&
         (resource.driver.empty() || resource.driver == card.driver);
}

OfferedDevice offer_of(const Card& card, bool present) {
  const GpuDetails& gpu = card.device.gpu;
  OfferedDevice offer{.nodes = card.device.nodes, .paths = card.paths};
  if (card.driver == "nvidia" && !gpu.uuid.empty()) offer.nvidia_uuids = {gpu.uuid};
  if (!present)
    offer.fault = "it has vanished, or lost its driver";
  else if (gpu.health == Health::kUnhealthy)
    offer.fault = gpu.health_reason.empty() ? "its driver reports a fault" : gpu.health_reason;
  else if (card.driver == "nvidia" && gpu.uuid.empty())
    offer.fault = "its driver has yet to tell its UUID; switch on nvml or persistence mode";
  return offer;
}

// A faulty device is still worth monitoring, but a missing /dev node would fail the container.
void add_to_monitoring(const OfferedDevice& one, bool present, OfferedResource& resource) {
  const auto [entry, is_new] = resource.devices.try_emplace(std::string(kAllDevices));
  OfferedDevice& all = entry->second;
  if (is_new || present) all.fault = present ? "" : "all its devices have vanished";
  if (!present) return;
  all.paths.insert(all.paths.end(), one.paths.begin(), one.paths.end());
  all.nvidia_uuids.insert(all.nvidia_uuids.end(), one.nvidia_uuids.begin(), one.nvidia_uuids.end());
}

// By device: the resources under which pods have been allocated it through Berth's device plugin.
std::map<std::string, std::set<std::string>> resources_by_allocated_device(const NodeView& view) {
  std::map<std::string, std::set<std::string>> held;
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (const auto own = parse_own_id(device.id))
        held[std::string(own->first)].insert(device.resource);
    }
  });
  return held;
}

// `refused` holds the PCI addresses left out of `resource`, by the other resource that has them.
void explain_refusals(const OfferedResource& resource,
                      const std::map<std::string, std::vector<std::string>>& refused,
                      std::vector<Finding>& findings) {
  const auto report = [&](std::string message) {
    findings.push_back(
        {.kind = "device_offer_refused",
         .message = std::move(message),
         .remedy =
             "Remove the other plugin and let its pods end, or narrow the resource in the config's "
             "devices. Berth offers a device five minutes after another last had it."});
  };
  const std::string& name = resource.spec.name;
  if (resource.contested) report(name + " is not offered: another device plugin has that name.");
  for (const auto& [other, addresses] : refused) {
    if (!resource.contested || other != name)
      report(fmt::format("{} leaves out {}: already offered or held as {}.", name,
                         name_some(addresses), other));
  }
}

}  // namespace

bool is_own_id(std::string_view id) { return parse_own_id(id).has_value(); }

std::string OfferedResource::id_of(std::string_view device, int share) {
  return fmt::format("{}::{}", device, share);
}

const OfferedDevice* OfferedResource::find(std::string_view id) const {
  const auto own = parse_own_id(id);
  const auto found = own && own->second < spec.shares ? devices.find(own->first) : devices.end();
  return found == devices.end() ? nullptr : &found->second;
}

void DeviceOfferTracker::update_devices(const NodeState& node) {
  if (!node.readings.gpu) return;  // Without a reading, no device is known to be gone.
  for (auto& [address, known] : known_) known.present = false;
  const Topology& topology = *node.view->topology;
  for (Card card : node.readings.gpu->cards) {
    card.device.nodes = card.device.nodes & topology.node_ids();
    // The view adds what hwloc and NVML know, but it has the drivers' data only for GPUs.
    if (const Device* whole = topology.find_device(card.device.pci_address)) {
      const GpuDetails details =
          card.device.kind == DeviceKind::kGpu ? whole->gpu : card.device.gpu;
      card.device = *whole;
      card.device.gpu = details;
    }
    // A GPU that has failed may be why NVML no longer answers.
    const auto before = known_.find(card.device.pci_address);
    if (before != known_.end() && node.find(Source::kNvml) != nullptr && !node.readings.nvml &&
        card.driver == "nvidia" && card.device.gpu.health != Health::kUnhealthy &&
        !before->second.card.device.gpu.uuid.empty())
      card.device.gpu = before->second.card.device.gpu;
    known_[card.device.pci_address] = {.card = card, .present = true};
  }
}

void DeviceOfferTracker::note_other_plugin(const DeviceRef& device, TimePoint now) {
  if (is_own_id(device.id)) return;
  const OtherPlugin other_plugin{.resource = device.resource, .seen = now};
  if (!device.pci_address.empty()) {
    other_plugins_devices_[device.pci_address] = other_plugin;
  } else if (is_gpu_resource(device.resource)) {
    // An id that is an index, or a MIG slice without NVML, could be any of its vendor's GPUs.
    for (const auto& [address, known] : known_) {
      if (device.resource.starts_with(vendor_name(known.card.device.vendor_id) + ".com/"))
        other_plugins_devices_[address] = other_plugin;
    }
  }
}

void DeviceOfferTracker::update_other_plugins(const NodeView& view, TimePoint now) {
  for (const DeviceRef& device : view.allocatable_devices) {
    note_other_plugin(device, now);
    if (!is_own_id(device.id)) other_plugins_resources_[device.resource] = now;
  }
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) note_other_plugin(device, now);
  });
  if (!view.kubelet.known) return;
  std::erase_if(other_plugins_devices_, [&](const auto& entry) {
    return now - entry.second.seen >= kOtherPluginGracePeriod;
  });
  std::erase_if(other_plugins_resources_,
                [&](const auto& entry) { return now - entry.second >= kOtherPluginGracePeriod; });
}

bool DeviceOfferTracker::has_virtual_functions(const std::string& address) const {
  return std::ranges::any_of(known_, [&](const auto& entry) {
    return entry.second.present && entry.second.card.device.physical_function == address;
  });
}

Offers DeviceOfferTracker::step(const std::vector<DeviceResource>& resources, const NodeState& node,
                                TimePoint now) {
  update_devices(node);
  update_other_plugins(*node.view, now);
  auto held = resources_by_allocated_device(*node.view);
  Offers offers;
  std::set<std::string> taken;
  for (const DeviceResource& spec : resources) {
    OfferedResource resource{.spec = spec,
                             .contested = other_plugins_resources_.contains(spec.name)};
    std::map<std::string, std::vector<std::string>> refused;  // By the other resource.
    for (const auto& [address, known] : known_) {
      if (!selects(spec, known.card)) continue;
      OfferedDevice offer = offer_of(known.card, known.present);
      if (spec.monitoring) {
        add_to_monitoring(offer, known.present, resource);
        continue;
      }
      if (has_virtual_functions(address) || !taken.insert(address).second) continue;
      if (!known.card.device.gpu.mig_devices.empty()) offer.fault = "it is split by MIG";
      std::set<std::string> others = held[address];
      const bool is_held = others.erase(spec.name) > 0;
      if (other_plugins_devices_.contains(address))
        others.insert(other_plugins_devices_.at(address).resource);
      if (!others.empty()) {
        refused[*others.begin()].push_back(address);
        offer.fault = "it is also offered or held as " + *others.begin();
      }
      if (others.empty() || is_held) resource.devices[address] = std::move(offer);
    }
    // A device that vanished before this agent started may still be allocated to a pod.
    for (const auto& [address, holders] : held) {
      if (!spec.monitoring && holders.contains(spec.name) && !known_.contains(address))
        resource.devices[address] = offer_of({}, false);
    }
    explain_refusals(resource, refused, offers.report.findings);
    // A contested resource stays listed: if Berth's ListAndWatch stream ended, the kubelet would
    // drop the other plugin that has taken the name.
    if (!resource.devices.empty() || resource.contested)
      offers.resources[spec.name] = std::move(resource);
  }
  return offers;
}

absl::Status check_nothing_is_taken_away(const Offers& running, const Offers& wanted,
                                         const NodeView& view) {
  const auto loses = [&](const std::string& name, const std::string& id) {
    return running.resources.contains(name) && running.resources.at(name).find(id) != nullptr &&
           (!wanted.resources.contains(name) || wanted.resources.at(name).find(id) == nullptr);
  };
  absl::Status status;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (loses(device.resource, device.id))
        status.Update(absl::FailedPreconditionError(
            fmt::format("devices: {} {} would be taken away while {} uses it", device.resource,
                        device.id, pod.ref.str())));
    }
  });
  if (view.kubelet.known) return status;
  for (const auto& [name, resource] : running.resources) {
    for (const auto& [address, device] : resource.devices) {
      if (const std::string last = OfferedResource::id_of(address, resource.spec.shares - 1);
          loses(name, last))
        return absl::FailedPreconditionError(fmt::format(
            "devices: {} {} would be taken away, and the kubelet does not say whether it is in use",
            name, last));
    }
  }
  return status;
}

}  // namespace berth
