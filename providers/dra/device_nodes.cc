#include "providers/dra/device_nodes.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "model/device.h"

namespace berth {
namespace {

// A partition of an AMD GPU is a platform device, and only KFD's topology tells its parent.
std::optional<std::string> parent_of_amd_partition(const HostRoot& root, std::string_view minor) {
  const std::string folder = root.path("/sys/class/kfd/kfd/topology/nodes/");
  for (const std::string& node : list_directory(folder)) {
    const std::string text = read_file(folder + node + "/properties").value_or("");
    std::map<std::string_view, std::string_view> properties;
    for (const std::string_view line : split(text, '\n'))
      properties[line.substr(0, line.find(' '))] = line.substr(line.find(' ') + 1);
    const auto location = parse_number<unsigned>(properties["location_id"]);
    if (properties["drm_render_minor"] != minor || !location) continue;
    // The location is the bus and the device, and then three bits that number the partition.
    return fmt::format("{:04x}:{:02x}:{:02x}.0",
                       parse_number<unsigned>(properties["domain"]).value_or(0),
                       *location >> 8U & 0xffU, *location >> 3U & 0x1fU);
  }
  return std::nullopt;
}

}  // namespace

std::set<std::string> pci_addresses_of_node(const HostRoot& root, const std::string& path) {
  constexpr std::string_view kRenderNode = "renderD";
  const std::string name = base_name(path);
  std::set<std::string> addresses;
  const auto add = [&](const std::optional<std::string>& address) {
    if (address) addresses.insert(*address);
  };
  if (parent_of(path) == "/dev/vfio") {
    for (const std::string& member :
         list_directory(root.path("/sys/kernel/iommu_groups/" + name + "/devices")))
      add(normalise_pci_address(member));
    return addresses;
  }
  // A node has its device's name, whichever class its driver uses.
  const std::string classes = root.path("/sys/class/");
  for (const std::string& one : list_directory(classes)) {
    add(normalise_pci_address(
        base_name(read_link(fmt::format("{}{}/{}/device", classes, one, name)))));
    if (!addresses.empty()) return addresses;
  }
  if (name.starts_with(kRenderNode))
    add(parent_of_amd_partition(root, std::string_view(name).substr(kRenderNode.size())));
  return addresses;
}

}  // namespace berth
