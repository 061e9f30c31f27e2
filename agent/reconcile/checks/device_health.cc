// Finds devices that are unhealthy and in use, and plugins that have no healthy one.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"

namespace berth {
namespace {

std::string name_sick_gpu(const Device& gpu) {
  return fmt::format("GPU {}{}, which is unhealthy: {}", gpu.pci_address,
                     gpu.gpu.uuid.empty() ? "" : " (" + gpu.gpu.uuid + ')', gpu.gpu.health_reason);
}

// Null if none is known. A driver may well have withdrawn an assumed device.
const DeviceRef* find_offer(const NodeView& view, const Device& gpu) {
  for (const auto* offers : {&view.allocatable_devices, &view.dra_devices}) {
    for (const DeviceRef& device : *offers) {
      if (device.pci_address == gpu.pci_address && device.healthy && !is_assumed(device))
        return &device;
    }
  }
  return nullptr;
}

}  // namespace

std::string_view lacks_gpu_health(const CheckInput& input) {
  const bool has_gpus =
      std::ranges::count(input.view.topology->devices, DeviceKind::kGpu, &Device::kind) > 0;
  return has_gpus && !input.readings.gpu && !input.readings.nvml ? name_of(Source::kGpu) : "";
}

Findings find_gpu_unhealthy(const CheckInput& input) {
  const NodeView& view = input.view;
  Findings found;
  for (const Device& gpu : view.topology->devices) {
    if (gpu.gpu.health != Health::kUnhealthy) continue;
    for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
      if (std::ranges::count(container.devices, gpu.pci_address, &DeviceRef::pci_address) == 0)
        return;
      found.push_back({.severity = Severity::kError,
                       .subject = ref_of(pod, &container),
                       .instance = gpu.pci_address,
                       .message = "It holds " + name_sick_gpu(gpu) + '.',
                       .remedy = "Cordon the node and move the pod: recreated here, it may get the "
                                 "same GPU. Then reset or replace the GPU."});
    });
    const DeviceRef* offered = find_offer(view, gpu);
    if (offered == nullptr) continue;
    found.push_back(
        {.severity = Severity::kWarning,
         .instance = gpu.pci_address,
         .message = fmt::format("The {} {} still offers {}.",
                                offered->from_dra ? "DRA driver" : "plugin for", offered->resource,
                                name_sick_gpu(gpu)),
         .remedy = "Cordon the node, so that no pod gets the GPU, and reset or replace it."});
  }
  return found;
}

std::string_view lacks_device_checkpoint(const CheckInput& input) {
  return input.readings.kubelet->state.device_checkpoint && input.view.allocatable
             ? ""
             : "kubelet_internal_checkpoint";
}

Findings find_no_healthy_devices(const CheckInput& input) {
  // A restarted kubelet offers nothing until the plugins have registered again.
  if (input.view.kubelet.settling) return {};
  std::set<std::string> empty = input.readings.kubelet->state.device_checkpoint->resources;
  // Berth withdraws its CPU tokens as the CPUs are taken.
  empty.erase(input.settings.cpu_resource);
  for (const DeviceRef& device : input.view.allocatable_devices) empty.erase(device.resource);
  Findings found;
  for (const std::string& resource : empty) {
    found.push_back(
        {.instance = resource,
         .message =
             fmt::format("A plugin has registered {}, and offers no healthy device of it. The "
                         "kubelet refuses every pod that asks for one.",
                         resource),
         .remedy =
             "Check that the plugin is running, and read its log and the kernel's. If the node "
             "is not meant to have such devices, keep the plugin off it."});
  }
  return found;
}

}  // namespace berth
