#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "model/device_index.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

// An id that Berth cannot resolve may well be this GPU.
bool may_have(const std::vector<DeviceRef>& devices, const std::string& pci_address) {
  return std::ranges::any_of(devices, [&](const DeviceRef& device) {
    if (!device.pci_address.empty()) return device.pci_address == pci_address;
    if (device.from_dra)
      return may_be_pci_device(device) &&
             dra_driver(device.resource).gives != DraDriver::Gives::kPodNics;
    return names_hardware(device.id) || device.resource.find("nvidia") != std::string::npos ||
           device.resource.find("gpu") != std::string::npos;
  });
}

}  // namespace

Findings find_gpu_unassigned_use(const CheckInput& input) {
  // By container id, then GPU: one of its processes.
  std::map<std::string_view, std::map<std::string, int>> in_use;
  for (const GpuProcess& process : input.readings.nvml->processes) {
    if (!process.container_id.empty())
      in_use[process.container_id].emplace(process.pci_address, process.pid);
  }
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    const auto gpus = in_use.find(container.id);
    // The kubelet's List does not report an init container's devices.
    if (gpus == in_use.end() || !container.listed ||
        matches_any(input.settings.gpu_exempt_namespaces, pod.ref.namespace_name)) {
      return;
    }
    for (const auto& [address, pid] : gpus->second) {
      if (may_have(container.devices, address) || may_have(container.admin_devices, address))
        continue;
      found.push_back(
          {.subject = ref_of(pod, &container),
           .instance = address,
           .message =
               fmt::format("Its process {} uses GPU {}, which it was not given.", pid, address),
           .remedy = "Have the pod request the GPU. Check whether it is privileged, or whether its "
                     "image sets NVIDIA_VISIBLE_DEVICES=all."});
    }
  });
  return found;
}

}  // namespace berth
