#pragma once

// hwloc's own tree, for this folder only.

#include <absl/status/statusor.h>
#include <hwloc.h>

#include <memory>
#include <string>

#include "base/os/host_root.h"
#include "model/topology.h"

namespace berth {

struct HwlocDeleter {
  void operator()(hwloc_topology* tree) const { hwloc_topology_destroy(tree); }
};
using HwlocTree = std::unique_ptr<hwloc_topology, HwlocDeleter>;

// What sysfs says and hwloc drops is noted on the objects under these names. Notes are exported
// with the XML, so a snapshot gives the same topology as the live host.
inline constexpr const char* kOwnCpusNote = "BerthOwnCPUs";
inline constexpr const char* kOfflineNote = "BerthOfflineCPUs";
inline constexpr const char* kIsolatedNote = "BerthIsolatedCPUs";
inline constexpr const char* kNodeNote = "BerthNUMANode";
inline constexpr const char* kSubfunctionNote = "BerthSubfunction";
inline constexpr const char* kPhysicalFunctionNote = "BerthPhysicalFunction";
inline constexpr const char* kMegabitsNote = "BerthLinkMegabits";

// `path` is for messages.
absl::StatusOr<HwlocTree> load_xml(const std::string& path, std::string_view text);
absl::StatusOr<HwlocTree> load_host(const HostRoot& root);

std::string pci_address_of(const hwloc_obj& object);
Topology to_topology(hwloc_topology_t tree);

}  // namespace berth
