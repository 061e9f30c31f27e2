#include "agent/reconcile/claim_resolver.h"

#include <algorithm>

#include "base/text.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

// An IOMMU group has a GPU's audio function and its bridges too, and a GPU may come with a NIC.
std::set<const Device*> foremost(std::set<const Device*> devices) {
  for (const DeviceKind kind : {DeviceKind::kGpu, DeviceKind::kAccelerator, DeviceKind::kNic}) {
    if (std::ranges::count(devices, kind, &Device::kind) == 0) continue;
    std::erase_if(devices, [&](const Device* device) { return device->kind != kind; });
    break;
  }
  return devices;
}

}  // namespace

ClaimResolver::ClaimResolver(const Topology& topology, const DeviceIndex& index,
                             const DraState& files, const ApiReading* api)
    : topology_(&topology), index_(&index), files_(&files) {
  if (api == nullptr || !api->published_devices) return;
  for (const PublishedDevice& device : *api->published_devices)
    published_[{device.driver, device.pool, device.name}] = &device;
}

CdiDevice ClaimResolver::edits_of(const ClaimedDevice& claimed) const {
  CdiDevice edits;
  for (const std::string& name : claimed.cdi_names) {
    const auto found = files_->cdi_devices.find(name);
    if (found == files_->cdi_devices.end()) continue;
    edits.nodes.insert(found->second.nodes.begin(), found->second.nodes.end());
    edits.cpus |= found->second.cpus;
  }
  return edits;
}

std::set<const Device*> ClaimResolver::hardware_of(const std::set<std::string>& nodes) const {
  std::set<const Device*> devices;
  for (const std::string& node : nodes) {
    if (const auto known = files_->pci_addresses.find(node); known != files_->pci_addresses.end()) {
      for (const std::string& address : known->second)
        devices.insert(topology_->find_device(address));
    } else {
      // The topology knows nvidia0, card0 and renderD128 by name.
      devices.insert(index_->resolve(std::string_view(node).substr(node.rfind('/') + 1)));
    }
  }
  devices.erase(nullptr);
  return devices;
}

const Device* ClaimResolver::by_attributes(const Properties& attributes) const {
  for (const char* name :
       {"pciBusID", "pcieBusID", "pciAddress", "parentPciAddr", "pciAddr", "parentUUID", "uuid"}) {
    if (const Device* hardware = index_->resolve(find_property(attributes, name))) return hardware;
  }
  return nullptr;
}

NodeSet ClaimResolver::nodes_by_attributes(const Properties& attributes) const {
  // In a list, the device's own node comes first.
  std::string_view text = find_property(attributes, "numaNode");
  if (text.starts_with('[')) text = text.substr(1, text.find_first_of(",]") - 1);
  const auto node = parse_number<int>(text);
  return node && topology_->find_node(*node) != nullptr ? NodeSet{*node} : NodeSet();
}

// A PCI address in the name is certain. The device nodes come next, since they are what the
// container really gets, while a number in a name has changed its meaning between releases.
void ClaimResolver::locate(const ClaimedDevice& claimed, DeviceRef& device) const {
  const DraDriver& driver = dra_driver(claimed.driver);
  if (driver.gives == DraDriver::Gives::kNoHardware) return;
  const std::string name =
      driver.hardware_name != nullptr ? driver.hardware_name(claimed.device) : "";
  const Device* hardware = normalise_pci_address(name) ? index_->resolve(name) : nullptr;
  if (hardware == nullptr) {
    const std::set<const Device*> behind = foremost(hardware_of(edits_of(claimed).nodes));
    if (behind.size() > 1) {
      for (const Device* one : behind) device.nodes |= one->nodes;
      return;
    }
    hardware = behind.empty() ? by_attributes(device.attributes) : *behind.begin();
  }
  if (hardware == nullptr) hardware = index_->resolve(name.empty() ? claimed.device : name);
  for (const std::string& cdi_name : claimed.cdi_names) {
    if (hardware == nullptr) hardware = index_->resolve(cdi_name);
  }
  if (hardware != nullptr) {
    device.pci_address = hardware->pci_address;
    device.nodes = hardware->nodes;
  }
  if (device.nodes.empty()) device.nodes = nodes_by_attributes(device.attributes);
}

std::vector<DeviceRef> ClaimResolver::resolve(const ClaimedDevice& claimed) const {
  DeviceRef device{.resource = claimed.driver,
                   .id = claimed.id(),
                   .claim = claimed.claim,
                   .from_dra = true,
                   .amounts = claimed.amounts};
  if (!claimed.device.empty()) {
    const auto published = published_.find({claimed.driver, claimed.pool, claimed.device});
    if (published != published_.end()) device.attributes = published->second->attributes;
    locate(claimed, device);
    return {std::move(device)};
  }
  std::vector<DeviceRef> devices;
  for (const std::string& name : claimed.cdi_names) {
    devices.emplace_back(device).id = name;
    locate({.cdi_names = {name}}, devices.back());
  }
  return devices;
}

DeviceRef ClaimResolver::resolve(const PublishedDevice& published) const {
  const ClaimedDevice named{
      .driver = published.driver, .pool = published.pool, .device = published.name};
  DeviceRef device{.resource = published.driver,
                   .id = named.id(),
                   .healthy = !published.is_tainted,
                   .from_dra = true,
                   .attributes = published.attributes};
  locate(named, device);
  return device;
}

}  // namespace berth
