// Finds what is wrong only where devices come through DRA.

#include <fmt/format.h>

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"
#include "model/device_index.h"
#include "model/dra_drivers.h"

namespace berth {

Findings find_claim_unresolved(const CheckInput& input) {
  Findings found;
  for_each_container(input.view, [&](const PodView& pod, const ContainerView& container) {
    std::vector<std::string> names;
    for (const DeviceRef& device : container.devices) {
      if (device.from_dra && may_be_pci_device(device) && device.pci_address.empty() &&
          device.nodes.empty())
        names.emplace_back(trim(device.resource + ' ' + device.id));
    }
    if (names.empty()) return;
    found.push_back(
        {.subject = ref_of(pod, &container),
         .message =
             fmt::format("It has claimed {}, whose hardware is unknown, so no check judges that.",
                         name_some(names)),
         .remedy =
             "Let Berth read the kubelet's directory and the CDI specs, which the chart's "
             "dra.enabled does, or set watch_api. If the device is no PCI device, silence this."});
  });
  return found;
}

Findings find_dra_file_damaged(const CheckInput& input) {
  Findings found;
  for (const auto& [file, cause] : input.readings.kubelet->state.dra.damaged_files) {
    const bool is_checkpoint = file == kDraCheckpointName;
    found.push_back(
        {.instance = file,
         .message = fmt::format("The {} {} is damaged: {}.",
                                is_checkpoint ? "kubelet's checkpoint" : "CDI spec", file, cause),
         .remedy =
             is_checkpoint
                 ? "The kubelet does not start with it. Unless a change of claims has it written "
                   "anew, drain the node, stop the kubelet, delete the file and start it again."
                 : "The runtime cannot create a container with a device that only this spec "
                   "defines. Have its driver write it again, or delete it if it is left over."});
  }
  return found;
}

Findings find_device_offered_twice(const CheckInput& input) {
  const NodeView& view = input.view;
  if (view.dra_drivers.empty()) return {};
  // By PCI address: one id, or each of its partitions.
  std::map<std::string_view, std::vector<const DeviceRef*>> by_plugins;
  for (const DeviceRef& device : view.allocatable_devices) {
    if (device.pci_address.empty()) continue;
    std::vector<const DeviceRef*>& ids = by_plugins[device.pci_address];
    if (ids.empty() || !mig_slice_of(device.id).empty()) ids.push_back(&device);
  }
  // By the plugin's resource and the driver.
  std::map<std::pair<std::string_view, std::string_view>, std::set<std::string>> doubled;
  const auto examine = [&](const std::vector<DeviceRef>& devices) {
    for (const DeviceRef& device : devices) {
      const auto plugins = by_plugins.find(device.pci_address);
      if (!device.from_dra || plugins == by_plugins.end()) continue;
      for (const DeviceRef* id : plugins->second) {
        if (!may_be_other_partition(*id, device))
          doubled[{id->resource, device.resource}].insert(device.pci_address);
      }
    }
  };
  examine(view.dra_devices);
  for_each_container(
      view, [&](const PodView&, const ContainerView& container) { examine(container.devices); });
  Findings found;
  for (const auto& [givers, addresses] : doubled) {
    found.push_back({.instance = fmt::format("{} {}", givers.first, givers.second),
                     .message = fmt::format("Both the plugin for {} and the DRA driver {} give out "
                                            "{}, and neither knows of the other.",
                                            givers.first, givers.second,
                                            name_some({addresses.begin(), addresses.end()})),
                     .remedy = "Keep one of the two off this node, or off those devices."});
  }
  return found;
}

Findings find_dra_cpus_not_exclusive(const CheckInput& input) {
  const NodeView& view = input.view;
  if (!view.dra_drivers.contains(kCpuDriver)) return {};
  const bool is_static = view.kubelet.settings.cpu_policy == "static";
  const char* remedy =
      is_static ? "Run only one of the two here. To keep the driver, drain the node, set "
                  "cpuManagerPolicy: none, delete cpu_manager_state and restart the kubelet."
                : "Check that the driver's NRI plugin is connected to the runtime, and restart the "
                  "container.";
  Findings found;
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    const auto claimed = std::ranges::find(container.devices, kCpuDriver, &DeviceRef::resource);
    // Where the claim's CPUs are known, cpuset_drift and cpu_intruder judge them.
    if (claimed == container.devices.end() || claimed->is_uncertain ||
        !container.cpu_claim.empty() || (!is_static && !container.cgroup.cpus))
      return;
    const std::string cause =
        is_static ? fmt::format(
                        "the kubelet's static CPU policy writes its cpuset too, and puts it on {}",
                        container.cpus.empty() ? "the shared pool" : name_cpus(container.cpus))
                  : fmt::format("its cgroup has {}, as those of other containers may",
                                name_cpus(*container.cgroup.cpus));
    found.push_back(
        {.severity = Severity::kError,
         .subject = ref_of(pod, &container),
         .message = fmt::format("Its claim {} has CPUs from the DRA driver dra.cpu, but {}.",
                                claimed->claim.value_or(""), cause),
         .remedy = remedy});
  });
  if (is_static && found.empty())
    found.push_back({.severity = Severity::kWarning,
                     .message =
                         "The DRA driver dra.cpu runs beside the kubelet's static CPU policy, "
                         "and each writes over the other's cpusets.",
                     .remedy = remedy});
  return found;
}

}  // namespace berth
