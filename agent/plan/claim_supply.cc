#include "agent/plan/claim_supply.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/claim_join.h"
#include "agent/reconcile/claim_resolver.h"
#include "base/text.h"
#include "model/dra_drivers.h"
#include "protos/pod_request.h"

namespace berth {

ClaimSupply::ClaimSupply(const NodeState& node, const v1::PlanRequest& request) : node_(&node) {
  const auto& api = node.readings.api;
  knows_all_classes_ = api && api->device_classes;
  knows_slices_ = api && api->published_devices;
  if (knows_all_classes_) {
    for (const DeviceClass& one : *api->device_classes) classes_[one.name] = one;
  }
  for (const v1::DeviceClass& one : request.device_classes())
    classes_[printable(one.name())] = to_device_class(one);
  for (const auto& [name, one] : classes_) by_resource_.emplace(one.extended_resource, name);
  if (knows_slices_) {
    for (const PublishedDevice& device : *api->published_devices)
      published_[{device.driver, device.pool + '/' + device.name}] = &device;
  }
  const auto has_claims = [](const v1::PodRequest& pod) { return !pod.claims().empty(); };
  if (!knows_slices_ && (!classes_.empty() || std::ranges::any_of(request.pods(), has_claims))) {
    for (const DraDriver& driver : known_dra_drivers()) {
      if (!node.view->dra_drivers.contains(driver.name))
        std::ranges::move(assumed_gpus(std::string(driver.name), *node.view),
                          std::back_inserter(unseen_devices_));
    }
  }
  see_held_devices();
}

void ClaimSupply::see_held_devices() {
  const NodeView& view = *node_->view;
  const auto see = [&](const std::string& namespace_name, const DeviceRef& device) {
    take(device);
    Allocated& claim = allocated_[{namespace_name, device.claim.value_or("")}];
    const auto is_it = [&](const auto& entry) { return entry.second.key() == device.key(); };
    if (std::ranges::none_of(claim, is_it)) claim.emplace("", device);
  };
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (device.from_dra) see(pod.ref.namespace_name, device);
    }
  });
  // With neither the runtime nor the API server, the view lacks the claims of init containers.
  const DraState& files = node_->readings.kubelet->state.dra;
  if (!files.claims || node_->readings.api || node_->readings.has_runtime_socket()) return;
  const DeviceIndex index(*view.topology);
  const ClaimResolver resolver(*view.topology, index, files, nullptr);
  for (const PreparedClaim& claim : *files.claims) {
    for (const ClaimedDevice& claimed : claim.devices) {
      for (const DeviceRef& device : resolver.resolve(claimed)) see(claim.namespace_name, device);
    }
  }
}

std::string ClaimSupply::class_behind(const std::string& resource) const {
  constexpr std::string_view kImplicit = "deviceclass.resource.kubernetes.io/";
  if (resource.starts_with(kImplicit)) return resource.substr(kImplicit.size());
  const auto found = by_resource_.find(resource);
  return found == by_resource_.end() ? "" : found->second;
}

// Drivers install a class under their own name, and NVIDIA's some more.
std::optional<DeviceClass> ClaimSupply::find_class(const std::string& name) const {
  if (const auto found = classes_.find(name); found != classes_.end()) return found->second;
  if (knows_all_classes_) return std::nullopt;
  for (const auto& [own, type] : {std::pair("gpu.nvidia.com", "gpu"),
                                  {"mig.nvidia.com", "mig"},
                                  {"vfio.gpu.nvidia.com", "vfio"}}) {
    if (name == own) return DeviceClass{.name = name, .driver = "gpu.nvidia.com", .type = type};
  }
  if (dra_driver(name).name.empty() && !node_->view->dra_drivers.contains(name))
    return std::nullopt;
  return DeviceClass{.name = name, .driver = name};
}

const PublishedDevice* ClaimSupply::published(const DeviceRef& device) const {
  const auto found = published_.find({device.resource, device.id});
  return found == published_.end() ? nullptr : found->second;
}

void ClaimSupply::add_published(const DeviceClass& device_class, Stock& stock) const {
  bool has_shareable = false;
  bool has_partitions = false;
  for (const DeviceRef& device : node_->view->dra_devices) {
    if (device.resource != device_class.driver ||
        (!device_class.type.empty() &&
         find_property(device.attributes, "type") != device_class.type))
      continue;
    stock.devices.push_back(&device);
    has_shareable = has_shareable || published(device)->is_shareable;
    has_partitions = has_partitions || (published(device)->has_counters &&
                                        (is_partition(device) || device.pci_address.empty()));
  }
  if (has_shareable)
    stock.doubts.push_back("the capacity left on the shareable devices of " + device_class.name);
  if (has_partitions)
    stock.doubts.push_back("which partitions of " + device_class.name + " overlap");
}

void ClaimSupply::add_assumed(const DeviceClass& device_class, Stock& stock) const {
  const NodeView& view = *node_->view;
  const std::string& driver = device_class.driver;
  const int vendor = dra_driver(driver).gpu_vendor;
  const bool is_present = view.dra_drivers.contains(driver);
  const auto is_vendors = [&](const Device& one) {
    return one.kind == DeviceKind::kGpu && one.vendor_id == vendor;
  };
  // It has none. Another driver's devices may be on a network, in slices of no node.
  if (vendor != 0 && std::ranges::none_of(view.topology->devices, is_vendors)) return;
  if (knows_slices_ && !is_present && !dra_driver(driver).name.empty()) return;
  bool has_any = false;
  bool has_partitions = false;  // AMD's driver offers each as a device of the same class.
  for (const DeviceRef& device : is_present ? view.dra_devices : unseen_devices_) {
    if (device.resource != driver) continue;
    has_any = true;
    const GpuDetails& gpu = view.hardware_of(device)->gpu;
    has_partitions = has_partitions || (!gpu.split_by.empty() && gpu.split_by != "MIG");
    if (gpu.health != Health::kUnhealthy && gpu.split_by != "MIG") stock.devices.push_back(&device);
  }
  if (!has_any || has_partitions || !(device_class.type.empty() || device_class.type == "gpu")) {
    stock.unknown =
        fmt::format("its devices of the class {}, since the ResourceSlices of {} are not known{}",
                    device_class.name, driver, knows_slices_ ? "" : " without watch_api");
    return;
  }
  stock.note = fmt::format(
      "The ResourceSlices of {} are not known, so it is taken to offer each whole GPU of its "
      "vendor that no device plugin does.",
      driver);
  if (!is_present)
    stock.doubts.push_back(fmt::format("whether the DRA driver {} runs here", driver));
}

ClaimSupply::Stock ClaimSupply::make_stock(const std::string& name) const {
  const std::optional<DeviceClass> device_class = find_class(name);
  Stock stock;
  if (!device_class && knows_all_classes_)
    return {.note = fmt::format("The cluster has no DeviceClass {}.", excerpt(name))};
  if (!device_class || device_class->driver.empty())
    return {.unknown = fmt::format("its devices of the class {}, {}", excerpt(name),
                                   device_class ? "whose selectors name no driver"
                                                : "whose DeviceClass the manifests lack")};
  const auto first = published_.lower_bound({device_class->driver, ""});
  if (first != published_.end() && first->first.first == device_class->driver)
    add_published(*device_class, stock);
  else
    add_assumed(*device_class, stock);
  if (device_class->has_other_selectors)
    stock.doubts.push_back("the other selectors of the DeviceClass " + excerpt(name));
  return stock;
}

const ClaimSupply::Stock& ClaimSupply::stock_of(const std::string& device_class) {
  if (!stocks_.contains(device_class)) stocks_[device_class] = make_stock(device_class);
  return stocks_.at(device_class);
}

bool ClaimSupply::is_free(const DeviceRef& device) const {
  const PublishedDevice* known = published(device);
  if (!device.healthy) return false;
  if (known != nullptr && known->is_shareable) return true;
  if (taken_.contains({device.resource, device.id})) return false;
  // A driver may also publish several devices on one PCI function that do not exclude each other.
  if (known != nullptr && !known->has_counters) return true;
  const auto hardware = taken_hardware_.find(device.pci_address);
  return hardware == taken_hardware_.end() || (is_partition(device) && !hardware->second);
}

bool ClaimSupply::overlap(const DeviceRef& a, const DeviceRef& b) const {
  if (a.resource != b.resource ||
      (a.id != b.id && (a.pci_address.empty() || a.pci_address != b.pci_address)))
    return false;
  const PublishedDevice* known = published(a);
  if (a.id == b.id) return known == nullptr || !known->is_shareable;
  return known != nullptr && known->has_counters && !(is_partition(a) && is_partition(b));
}

void ClaimSupply::take(const DeviceRef& device) {
  taken_.emplace(device.resource, device.id);
  if (!device.pci_address.empty()) taken_hardware_[device.pci_address] |= !is_partition(device);
}

const ClaimSupply::Allocated* ClaimSupply::find_allocated(const std::string& namespace_name,
                                                          const std::string& claim) const {
  const auto found = allocated_.find({namespace_name, claim});
  return claim.empty() || found == allocated_.end() ? nullptr : &found->second;
}

void ClaimSupply::allocate(const std::string& namespace_name, const std::string& claim,
                           Allocated devices) {
  const auto [entry, is_new] = allocated_.try_emplace({namespace_name, claim});
  if (is_new) entry->second = std::move(devices);
}

}  // namespace berth
