#include <fmt/format.h>

#include "agent/reconcile/checks/check.h"
#include "model/device_keys.h"

namespace berth {
namespace {

// Calls visit(pod, container, device, whether its resource is still offered) for each assigned
// device that was once allocatable and is not now. Some never are, and so cannot be lost.
template <typename Visit>
void for_each_absent(const CheckInput& input, const Visit& visit) {
  if (!input.view.allocatable) return;
  DeviceKeys absent = held_devices(input.view);
  std::set<std::string_view> offered_resources;
  for (const auto* offers : {&input.view.allocatable_devices, &input.view.dra_devices}) {
    for (const DeviceRef& device : *offers) {
      absent.erase(device.key());
      if (!is_assumed(device)) offered_resources.insert(device.resource);
    }
  }
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      if (absent.contains(device.key()) &&
          input.once_allocatable.contains({device.resource, device.id})) {
        visit(pod, container, device, offered_resources.contains(device.resource));
      }
    }
  });
}

}  // namespace

Findings find_device_lost(const CheckInput& input) {
  Findings found;
  for_each_absent(input, [&](const PodView& pod, const ContainerView& container,
                             const DeviceRef& device, bool resource_offered) {
    if (!resource_offered) return;
    found.push_back(
        {.subject = ref_of(pod, &container),
         .instance = device.resource + ' ' + device.id,
         .message = fmt::format(
             "It holds {} {}, which the {}.", device.resource, device.id,
             device.from_dra ? "driver no longer publishes" : "plugin no longer offers as healthy"),
         .remedy = "Look for the device in the plugin's log and the kernel's. Recreate the pod "
                   "to give it a healthy one."});
  });
  return found;
}

Findings find_resource_lost(const CheckInput& input) {
  std::set<std::string> resources;
  for_each_absent(input, [&](const PodView&, const ContainerView&, const DeviceRef& device,
                             bool resource_offered) {
    // The kubelet deletes all ResourceSlices when it starts, and they may be out of sight.
    if (!resource_offered && !device.from_dra) resources.insert(device.resource);
  });
  Findings found;
  for (const std::string& resource : resources) {
    found.push_back(
        {.instance = resource,
         .message =
             fmt::format("No device of {} is offered any more, though pods hold some.", resource),
         .remedy = "Check that its device plugin is running, and that its devices are healthy."});
  }
  return found;
}

}  // namespace berth
