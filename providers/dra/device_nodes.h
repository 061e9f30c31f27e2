#pragma once

#include <set>
#include <string>

#include "base/os/host_root.h"

namespace berth {

// The PCI functions behind a path such as /dev/dri/card0, as sysfs tells them. A VFIO group may
// have several. Empty if it tells none, as for NVIDIA's nodes.
std::set<std::string> pci_addresses_of_node(const HostRoot& root, const std::string& path);

}  // namespace berth
