#include "providers/hardware/hardware.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <numa.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/os/files.h"
#include "base/pattern.h"
#include "base/status.h"
#include "providers/hardware/hwloc_tree.h"

namespace berth {
namespace {

absl::StatusOr<HwlocTree> load_tree(const HardwareOrigin& origin) {
  if (origin.xml_file.empty()) return load_host(HostRoot(origin.host_root));
  ASSIGN_OR_RETURN(const std::string text, read_text_file(origin.xml_file, kMostTopologyBytes));
  return load_xml(origin.xml_file, text);
}

// hwloc notes serial numbers, asset tags and MAC addresses too, so only these of its notes are
// kept. It writes each on a line of its own.
std::string with_only_known_infos(std::string_view xml) {
  static const Pattern kKnown = *Pattern::compile(
      "Berth.*|HostName|Architecture|OS(Name|Release)|Backend|CPU(Vendor|Model)|PCI(Vendor|Device|"
      "BusID)|"
      "GPU(Vendor|Model)|(NVIDIA|AMD|LevelZero)UUID|CUDAGlobalMemorySize|RSMIVRAMSize");
  std::string kept;
  for (const std::string_view line : split(trim(xml), '\n')) {
    if (!trim(line).starts_with("<info name=\"") || kKnown.matches(split(line, '"')[1]))
      kept.append(line).push_back('\n');
  }
  return kept;
}

}  // namespace

absl::StatusOr<Topology> load_topology(const HardwareOrigin& origin) {
  ASSIGN_OR_RETURN(const HwlocTree tree, load_tree(origin));
  return to_topology(tree.get());
}

absl::StatusOr<Topology> parse_topology(const std::string& path, std::string_view xml) {
  ASSIGN_OR_RETURN(const HwlocTree tree, load_xml(path, xml));
  return to_topology(tree.get());
}

absl::StatusOr<std::string> export_topology(const HardwareOrigin& origin) {
  ASSIGN_OR_RETURN(const HwlocTree tree, load_tree(origin));
  char* buffer = nullptr;
  int length = 0;
  if (hwloc_topology_export_xmlbuffer(tree.get(), &buffer, &length, 0) != 0) {
    return absl::InternalError("hwloc cannot export the topology");
  }
  std::string xml = with_only_known_infos(buffer);
  hwloc_free_xmlbuffer(tree.get(), buffer);
  return xml;
}

BytesByNode read_free_memory(const HardwareOrigin& origin, const Topology& topology) {
  BytesByNode free;
  struct statfs sys{};
  if (!origin.xml_file.empty() ||
      ::statfs(HostRoot(origin.host_root).path("/sys").c_str(), &sys) != 0 ||
      sys.f_type != SYSFS_MAGIC || !exists("/sys/devices/system/node")) {
    return free;
  }
  // numa_available() is not asked: it fails under a container's seccomp filter, while this call
  // needs only sysfs.
  for (const NumaNode& node : topology.nodes) {
    long long bytes = 0;
    if (numa_node_size64(node.id, &bytes) >= 0 && bytes >= 0) {
      free[node.id] = static_cast<std::uint64_t>(bytes);
    }
  }
  return free;
}

absl::StatusOr<std::shared_ptr<const Topology>> HardwareProvider::read(
    const std::set<std::string>& unknown_devices) {
  const std::string current = fingerprint();
  // An id that the last load failed to resolve does not cause another load.
  if (!topology_ || current != fingerprint_ ||
      !std::ranges::includes(looked_for_, unknown_devices)) {
    ASSIGN_OR_RETURN(Topology loaded, load_topology(origin_));
    topology_ = std::make_shared<const Topology>(std::move(loaded));
    fingerprint_ = current;
  }
  looked_for_ = unknown_devices;
  return topology_;
}

std::string HardwareProvider::fingerprint() const {
  if (!origin_.xml_file.empty()) {
    const FileIdentity file = identify(origin_.xml_file).value_or(FileIdentity());
    return fmt::format("{} {} {}", file.inode, file.size, file.modified.time_since_epoch().count());
  }
  const HostRoot root(origin_.host_root);
  std::string text;
  const auto add = [&](const std::string& path) {
    std::string value = read_attribute(root.path(path)).value_or("");
    text += value + ';';
    return value;
  };
  add("/sys/devices/system/cpu/online");
  add("/sys/devices/system/node/online");
  // A GPU's memory node gets its memory when the driver loads.
  const NodeSet nodes =
      NodeSet::parse(add("/sys/devices/system/node/has_memory")).value_or(NodeSet());
  // Its first line is the total, which changes when memory is plugged in or a balloon takes some.
  text += split(read_file(root.path("/proc/meminfo")).value_or(""), '\n').front();
  // Pools are often filled, or moved between NUMA nodes, when the agent is already running.
  for (const std::string& size : list_directory(root.path("/sys/kernel/mm/hugepages"))) {
    if (add("/sys/kernel/mm/hugepages/" + size + "/nr_hugepages") == "0") continue;
    for (const int node : nodes)
      add(fmt::format("/sys/devices/system/node/node{}/hugepages/{}/nr_hugepages", node, size));
  }
  return text;
}

}  // namespace berth
