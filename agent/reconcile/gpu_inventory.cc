#include "agent/reconcile/gpu_inventory.h"

#include <algorithm>

namespace berth {
namespace {

void merge(const Device& news, Device& gpu) {
  gpu.kind = DeviceKind::kGpu;
  if (gpu.vendor_id == 0) gpu.vendor_id = news.vendor_id;
  if (gpu.product_id == 0) gpu.product_id = news.product_id;
  if (!news.product.empty()) gpu.product = news.product;
  for (const std::string& name : news.names) {
    if (std::ranges::count(gpu.names, name) == 0) gpu.names.push_back(name);
  }
  std::ranges::sort(gpu.names);

  GpuDetails& details = gpu.gpu;
  if (!news.gpu.uuid.empty()) details.uuid = news.gpu.uuid;
  if (news.gpu.index) details.index = news.gpu.index;
  if (news.gpu.memory_bytes) details.memory_bytes = news.gpu.memory_bytes;
  if (!news.gpu.mig_devices.empty()) details.mig_devices = news.gpu.mig_devices;
  if (!news.gpu.nvlinks.empty()) details.nvlinks = news.gpu.nvlinks;
  if (!news.gpu.split_by.empty()) details.split_by = news.gpu.split_by;
  if (!details.mig_devices.empty()) details.split_by = "MIG";
  if (!news.gpu.xgmi_hive.empty()) details.xgmi_hive = news.gpu.xgmi_hive;
  // Each source sees different faults, so one's "healthy" does not clear another's.
  if (news.gpu.health > details.health) {
    details.health = news.gpu.health;
    details.health_reason = news.gpu.health_reason;
  }
}

void merge_all(const GpuReading& reading, Topology& topology) {
  for (const Device& news : reading.gpus) {
    auto place =
        std::ranges::lower_bound(topology.devices, news.pci_address, {}, &Device::pci_address);
    if (place == topology.devices.end() || place->pci_address != news.pci_address) {
      place = topology.devices.insert(place, {.pci_address = news.pci_address});
    }
    if (place->nodes.empty()) place->nodes = news.nodes & topology.node_ids();
    merge(news, *place);
  }
}

}  // namespace

Topology with_gpus(const Readings& readings) {
  Topology topology = readings.hardware ? *readings.hardware : Topology();
  if (readings.gpu) merge_all(*readings.gpu, topology);
  if (readings.nvml) merge_all(*readings.nvml, topology);

  // Without indexes from NVML, a vendor's GPUs are numbered by PCI address, as its tools number
  // them.
  std::map<int, int> next_index;
  std::map<int, bool> numbered;
  for (const Device& device : topology.devices)
    numbered[device.vendor_id] |= device.gpu.index.has_value();
  for (Device& device : topology.devices) {
    if (device.kind == DeviceKind::kGpu && !numbered[device.vendor_id]) {
      device.gpu.index = next_index[device.vendor_id]++;
    }
  }
  return topology;
}

}  // namespace berth
