#include "model/device_index.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace berth {
namespace {

bool is_numbered(std::string_view id, std::string_view prefix) {
  return id.starts_with(prefix) && id.size() > prefix.size() &&
         std::isdigit(static_cast<unsigned char>(id[prefix.size()])) != 0;
}

// Strips what plugins add to a device's name to tell its shares and partitions apart.
std::string_view hardware_name(std::string_view id) {
  // A CDI name is vendor/class=device.
  if (const std::size_t equals = id.find('='); equals != std::string_view::npos) {
    id.remove_prefix(equals + 1);
  }
  id = id.substr(0, id.find("::"));                                  // Time-slicing and MPS.
  if (id.starts_with("mig-gpu-")) id.remove_prefix(4);               // MIG-GPU-<parent>/<gi>/<ci>
  if (id.starts_with("gpu-")) return id.substr(0, kGpuUuidLength);   // HAMi: GPU-<uuid>-<n>
  if (is_numbered(id, "nvidia")) return id.substr(0, id.find('/'));  // GKE: nvidia0/gi1/vgpu0
  if (is_numbered(id, "card")) return id.substr(0, id.find('-'));    // Intel: card0-3
  return id;
}

}  // namespace

DeviceIndex::DeviceIndex(const Topology& topology) : topology_(&topology) {
  for (const Device& device : topology.devices) {
    for (const std::string& name : device.names) by_name_.emplace(lower_case(name), &device);
    if (!device.gpu.uuid.empty()) by_name_.emplace(lower_case(device.gpu.uuid), &device);
    for (const MigDevice& mig : device.gpu.mig_devices) {
      by_name_.emplace(lower_case(mig.uuid), &device);
    }
  }
}

const Device* DeviceIndex::resolve(std::string_view id) const {
  // Most ids of a full node are PCI addresses as the kernel writes them.
  if (const Device* device = topology_->find_device(id)) return device;
  const std::string lower = lower_case(id);
  const std::string_view name = hardware_name(lower);
  if (name.empty() || parse_number<std::uint32_t>(name)) return nullptr;
  const auto address = normalise_pci_address(name);
  return address ? topology_->find_device(*address) : find(name);
}

const Device* DeviceIndex::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

bool is_whole_device(std::string_view id, const Device& device) {
  return id == device.pci_address || (!id.empty() && id == device.gpu.uuid) ||
         std::ranges::count(device.names, id) > 0;
}

std::string_view mig_slice_of(std::string_view id) {
  const bool is_slice = id.starts_with("MIG-") ||
                        (id.starts_with("nvidia") && id.find("/gi") != std::string_view::npos);
  return is_slice ? id.substr(0, std::min(id.find("::"), id.find("/vgpu"))) : std::string_view();
}

std::optional<int> gpu_instance_of(std::string_view id, const Device& gpu) {
  const std::string_view slice = mig_slice_of(id);
  if (slice.empty()) return std::nullopt;
  for (const MigDevice& mig : gpu.gpu.mig_devices) {
    if (mig.uuid == slice) return mig.gpu_instance;
  }
  // "MIG-GPU-<parent>/<gi>/<ci>", or GKE's "nvidia0/gi<gi>".
  const std::vector<std::string_view> parts = split(slice, '/');
  if (parts.size() < 2) return std::nullopt;
  return parse_number<int>(parts[1].substr(parts[1].starts_with("gi") ? 2 : 0));
}

bool is_nvidia_gpu(const DeviceRef& device, const Topology& topology) {
  const Device* hardware = topology.find_device(device.pci_address);
  return hardware != nullptr
             ? hardware->is_nvidia_gpu()
             : device.resource.starts_with("nvidia.com/") || device.resource == "gpu.nvidia.com";
}

NodeSet gpu_memory_nodes(const std::vector<DeviceRef>& devices, const Topology& topology) {
  NodeSet nodes;
  for (const DeviceRef& device : devices) {
    if (is_nvidia_gpu(device, topology)) nodes |= topology.gpu_memory_nodes(device.pci_address);
  }
  return nodes;
}

bool names_hardware(std::string_view id) {
  const std::string lower = lower_case(id);
  const std::string_view name = hardware_name(lower);
  return normalise_pci_address(name) ||
         (name.starts_with("gpu-") && name.size() == kGpuUuidLength) || name.starts_with("mig-") ||
         is_numbered(name, "nvidia") || is_numbered(name, "card") ||
         name.find(".sf.") != std::string_view::npos;
}

}  // namespace berth
