#include "agent/allocate/device_offers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/dra_drivers.h"
#include "model/workload.h"

namespace berth {
namespace {

// The kind that nvidia-ctk writes.
constexpr const char* kUsualCdiKind = "nvidia.com/gpu";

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

std::string cdi_name_of(const std::string& uuid, const std::optional<CdiKinds>& specs) {
  const bool has_other_kind =
      specs && specs->contains(uuid) && !specs->at(uuid).contains(kUsualCdiKind);
  return (has_other_kind ? *specs->at(uuid).begin() : kUsualCdiKind) + '=' + uuid;
}

OfferedDevice offer_of(const Card& card, bool present, const std::optional<CdiKinds>& specs) {
  const GpuDetails& gpu = card.device.gpu;
  OfferedDevice offer{.nodes = card.device.nodes, .paths = card.paths};
  if (card.driver == "nvidia" && !gpu.uuid.empty()) {
    offer.uuid = gpu.uuid;
    offer.nvidia_uuids = {gpu.uuid};
    offer.cdi_names = {cdi_name_of(gpu.uuid, specs)};
  }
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
  all.cdi_names.insert(all.cdi_names.end(), one.cdi_names.begin(), one.cdi_names.end());
}

// The devices stay on offer: a spec can appear at any time, and a pod that was refused for want of
// a device would fail for good.
void report_missing_specs(const OfferedResource& resource, const CdiKinds& specs,
                          std::vector<Finding>& findings) {
  std::vector<std::string> missing;
  for (const auto& [address, device] : resource.devices) {
    std::ranges::copy_if(device.nvidia_uuids, std::back_inserter(missing),
                         [&](const std::string& uuid) { return !specs.contains(uuid); });
  }
  if (missing.empty() || resource.spec.nvidia != NvidiaInjection::kCdi) return;
  findings.push_back(
      {.kind = "cdi_spec_missing",
       .message = fmt::format("No CDI spec that Berth can see defines {}, so a container "
                              "that gets it as {} cannot be created.",
                              name_some(missing), resource.spec.name),
       .remedy = "Run nvidia-ctk cdi generate on the host, or set nvidia: env for the resource. "
                 "Under the chart, Berth sees /etc/cdi only if cdiDirs lists it."});
}

// `refused` holds the PCI addresses left out of `resource`, by the other resource that has them.
void explain_refusals(const OfferedResource& resource,
                      const std::map<std::string, std::vector<std::string>>& refused,
                      std::vector<Finding>& findings) {
  const auto report = [&](std::string message) {
    findings.push_back(
        {.kind = "device_offer_refused",
         .message = std::move(message),
         .remedy = "Remove the other plugin or DRA driver and let its pods end, or narrow the "
                   "resource in the config's "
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

std::string OfferedResource::id_of(std::string_view address, int share) const {
  const OfferedDevice& device = devices.find(address)->second;
  if (const auto held = device.held_ids.find(share); held != device.held_ids.end())
    return held->second;
  const std::string by_uuid = OwnId{.device = device.uuid, .share = share}.str();
  return spec.ids == IdForm::kUuid && is_own_id(by_uuid)
             ? by_uuid
             : OwnId{.device = address, .share = share}.str();
}

std::string OfferedResource::share_of(std::string_view id) const {
  const auto own = OwnId::parse(id);
  if (!own || own->share >= spec.shares) return {};
  const auto found = std::ranges::find_if(devices, [&](const auto& device) {
    return device.first == own->device || device.second.uuid == own->device;
  });
  return found == devices.end() ? "" : OwnId{.device = found->first, .share = own->share}.str();
}

const OfferedDevice* OfferedResource::find(std::string_view id) const {
  const std::string share = share_of(id);
  const auto own = OwnId::parse(share);
  if (!own) return nullptr;
  const OfferedDevice& device = devices.find(own->device)->second;
  const auto held = device.held_ids.find(own->share);
  return held == device.held_ids.end() || held->second == id ? &device : nullptr;
}

std::string DeviceOfferTracker::address_of(std::string_view device) const {
  const auto found = std::ranges::find_if(
      known_, [&](const auto& entry) { return entry.second.card.device.gpu.uuid == device; });
  return found != known_.end() ? found->first : std::string(device);
}

DeviceOfferTracker::Holders DeviceOfferTracker::find_holders(const NodeView& view) const {
  std::map<std::string, std::set<std::string>> held;
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (const auto own = OwnId::parse(device.id))
        held[address_of(own->device)].insert(device.resource);
    }
  });
  return held;
}

void DeviceOfferTracker::keep_held_ids(const NodeView& view,
                                       const std::vector<DeviceRef>& also_held,
                                       Offers& offers) const {
  const auto keep = [&](const DeviceRef& held) {
    const auto resource = offers.resources.find(held.resource);
    const auto own = OwnId::parse(held.id);
    if (resource == offers.resources.end() || !own) return;
    const auto device = resource->second.devices.find(address_of(own->device));
    if (device != resource->second.devices.end())
      device->second.held_ids.emplace(own->share, held.id);
  };
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    std::ranges::for_each(container.devices, keep);
  });
  std::ranges::for_each(also_held, keep);
}

void DeviceOfferTracker::update_devices(const NodeState& node) {
  if (!node.readings.gpu) return;  // Without a reading, no device is known to be gone.
  cdi_kinds_ = node.readings.gpu->cdi_kinds;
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

// The kubelet deletes all ResourceSlices when it starts, so a driver keeps what it last published.
// One that has never been seen to publish may have any of its vendor's GPUs.
void DeviceOfferTracker::note_dra_drivers(const NodeView& view, TimePoint now) {
  std::map<std::string, std::set<std::string>> published;
  for (const DeviceRef& device : view.dra_devices) {
    if (!is_assumed(device) && !device.pci_address.empty())
      published[device.resource].insert(device.pci_address);
  }
  published.merge(published_by_driver_);
  published_by_driver_ = std::move(published);
  for (const std::string& driver : view.dra_drivers) {
    const auto own = published_by_driver_.find(driver);
    const int vendor = dra_driver(driver).gpu_vendor;
    for (const auto& [address, known] : known_) {
      if (own != published_by_driver_.end() ? own->second.contains(address)
                                            : vendor != 0 && known.card.device.vendor_id == vendor)
        other_plugins_devices_[address] = {.resource = driver, .seen = now};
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
  note_dra_drivers(view, now);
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

// A device that vanished before this agent started may still be allocated to a pod.
void DeviceOfferTracker::add_vanished_devices(const Holders& held,
                                              OfferedResource& resource) const {
  for (const auto& [address, holders] : held) {
    if (holders.contains(resource.spec.name) && !known_.contains(address))
      resource.devices[address] = offer_of({}, false, cdi_kinds_);
  }
}

Offers DeviceOfferTracker::step(const std::vector<DeviceResource>& resources, const NodeState& node,
                                const std::vector<DeviceRef>& also_held, TimePoint now) {
  update_devices(node);
  update_other_plugins(*node.view, now);
  auto held = find_holders(*node.view);
  Offers offers;
  std::set<std::string> taken;
  for (const DeviceResource& spec : resources) {
    OfferedResource resource{.spec = spec,
                             .contested = other_plugins_resources_.contains(spec.name)};
    std::map<std::string, std::vector<std::string>> refused;  // By the other resource.
    for (const auto& [address, known] : known_) {
      if (!selects(spec, known.card)) continue;
      OfferedDevice offer = offer_of(known.card, known.present, cdi_kinds_);
      if (spec.monitoring) {
        add_to_monitoring(offer, known.present, resource);
        continue;
      }
      if (has_virtual_functions(address) || !taken.insert(address).second) continue;
      if (const std::string& split_by = known.card.device.gpu.split_by; !split_by.empty())
        offer.fault = "it is split by " + split_by;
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
    if (!spec.monitoring) add_vanished_devices(held, resource);
    explain_refusals(resource, refused, offers.report.findings);
    if (cdi_kinds_) report_missing_specs(resource, *cdi_kinds_, offers.report.findings);
    // A contested resource stays listed: if Berth's ListAndWatch stream ended, the kubelet would
    // drop the other plugin that has taken the name.
    if (!resource.devices.empty() || resource.contested)
      offers.resources[spec.name] = std::move(resource);
  }
  keep_held_ids(*node.view, also_held, offers);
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
      if (const std::string last = resource.id_of(address, resource.spec.shares - 1);
          loses(name, last))
        return absl::FailedPreconditionError(fmt::format(
            "devices: {} {} would be taken away, and the kubelet does not say whether it is in use",
            name, last));
    }
  }
  return status;
}

}  // namespace berth
