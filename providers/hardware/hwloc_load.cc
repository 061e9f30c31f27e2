#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/os/files.h"
#include "base/status.h"
#include "providers/hardware/hardware.h"
#include "providers/hardware/hwloc_tree.h"

namespace berth {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): hwloc takes these settings only from the environment. The
// agent's first load comes before its threads, and later ones find nothing to change.
void set_variable(const char* name, const std::string& value) {
  const char* current = std::getenv(name);
  if (value == (current != nullptr ? current : "")) return;
  if (value.empty()) {
    ::unsetenv(name);
  } else {
    ::setenv(name, value.c_str(), 1);
  }
}
// NOLINTEND(concurrency-mt-unsafe)

HwlocTree new_tree(const std::string& fsroot) {
  prepare_hwloc(fsroot);
  hwloc_topology_t tree = nullptr;
  if (hwloc_topology_init(&tree) != 0) throw std::bad_alloc();
  // Show the whole machine from inside a cpuset, and never hop onto a workload's CPU to probe it.
  hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                     HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                                     HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
  hwloc_topology_set_io_types_filter(tree, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(tree, HWLOC_OBJ_L1CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(tree, HWLOC_OBJ_L2CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
  return HwlocTree(tree);
}

// hwloc's built-in parser knows no comments, and wants each header on a line of its own.
std::string plain_xml(std::string_view text) {
  std::string xml;
  for (std::size_t begin = 0; (begin = text.find("<!--")) != std::string_view::npos;) {
    xml += text.substr(0, begin);
    const std::size_t end = text.find("-->", begin);
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 3);
  }
  xml += text;
  return xml.erase(0, xml.find("<topology"));
}

// hwloc recurses once for each level.
absl::Status check_size(std::string_view xml) {
  constexpr int kDeepest = 128;
  constexpr int kMostTags = 200'000;
  if (std::ranges::count(xml, '<') > kMostTags)
    return absl::InvalidArgumentError("has more than 200,000 tags");
  int depth = 0;
  for (const std::string_view tag : split(xml, '<')) {
    if (tag.starts_with("/object")) depth = std::max(depth - 1, 0);
    if (tag.starts_with("object") && !tag.substr(0, tag.find('>')).ends_with('/') &&
        ++depth > kDeepest)
      return absl::InvalidArgumentError(fmt::format("is nested over {} deep", kDeepest));
  }
  return absl::OkStatus();
}

// hwloc crashes on an object that has some of its sets but not the others.
bool has_all_sets(std::string_view xml) {
  return std::ranges::all_of(split(xml, '<'), [](std::string_view tag) {
    const auto has = [&](std::string_view name) {
      return tag.find(name) != std::string_view::npos;
    };
    return !tag.starts_with("object") || (has(" cpuset=") == has(" complete_cpuset=") &&
                                          has(" nodeset=") == has(" complete_nodeset="));
  });
}

void note(hwloc_obj_t object, const char* name, const std::string& value) {
  hwloc_obj_add_info(object, name, value.c_str());
}

void note_cpus(hwloc_topology_t tree, const HostRoot& root) {
  hwloc_obj_t machine = hwloc_get_root_obj(tree);
  const std::string cpus = root.path("/sys/devices/system/cpu/");
  const auto present = read_id_set<CpuSet>(cpus + "present");
  const auto online = read_id_set<CpuSet>(cpus + "online");
  if (present && online) note(machine, kOfflineNote, (*present - *online).str());
  if (const auto isolated = read_id_set<CpuSet>(cpus + "isolated")) {
    note(machine, kIsolatedNote, isolated->str());
  }
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    const auto own = read_id_set<CpuSet>(
        root.path(fmt::format("/sys/devices/system/node/node{}/cpulist", node->os_index)));
    if (own) note(node, kOwnCpusNote, own->str());
  }
}

// Only of physical functions: the kernel takes its networking lock to tell a link's speed.
void note_port(hwloc_obj_t device, const HostRoot& root) {
  const std::string folder = root.path("/sys/bus/pci/devices/" + pci_address_of(*device));
  if (const std::string parent = read_link(folder + "/physfn"); !parent.empty()) {
    note(device, kPhysicalFunctionNote, base_name(parent));
    return;
  }
  std::int64_t megabits = 0;
  for (const std::string& name : list_directory(folder + "/net"))
    megabits = std::max(
        megabits,
        read_number<std::int64_t>(fmt::format("{}/net/{}/speed", folder, name)).value_or(0));
  for (const std::string& name : list_directory(folder + "/infiniband")) {
    const std::string port = fmt::format("{}/infiniband/{}/ports/1/", folder, name);
    if (!read_attribute(port + "state").value_or("").ends_with("ACTIVE")) continue;
    const std::string rate = read_attribute(port + "rate").value_or("");  // "200 Gb/sec (4X HDR)"
    megabits =
        std::max(megabits, 1000 * parse_number<std::int64_t>(split(rate, ' ')[0]).value_or(0));
  }
  if (megabits > 0) note(device, kMegabitsNote, std::to_string(megabits));
}

void note_devices(hwloc_topology_t tree, const HostRoot& root) {
  // hwloc gives a whole bus the node of its first device.
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(tree, device)) != nullptr;) {
    const auto node = read_attribute(
        root.path(fmt::format("/sys/bus/pci/devices/{}/numa_node", pci_address_of(*device))));
    if (node) note(device, kNodeNote, *node);
    note_port(device, root);
  }
  const std::string auxiliary = root.path("/sys/bus/auxiliary/devices/");
  for (const std::string& name : list_directory(auxiliary)) {
    if (name.find(".sf.") == std::string::npos) continue;
    const std::string parent = base_name(parent_of(read_link(auxiliary + name)));
    if (hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(tree, parent.c_str())) {
      note(device, kSubfunctionNote, name);
    }
  }
}

}  // namespace

void prepare_hwloc(const std::string& fsroot) {
  // If left in the environment, any of these would make hwloc describe another machine.
  for (const char* name : {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "HWLOC_CPUID_PATH",
                           "HWLOC_COMPONENTS", "HWLOC_THISSYSTEM_ALLOWED_RESOURCES"}) {
    set_variable(name, "");
  }
  set_variable("HWLOC_FSROOT", fsroot);
  // The plugins would open the GPUs, and keep their drivers from being reset.
  set_variable("HWLOC_PLUGINS_PATH", "/dev/null");
  set_variable("HWLOC_KEEP_NVIDIA_GPU_NUMA_NODES", "1");
  set_variable("HWLOC_HIDE_ERRORS", "2");
}

absl::StatusOr<HwlocTree> load_xml(const std::string& path, std::string_view text) {
  const std::string xml = plain_xml(text);
  RETURN_IF_ERROR(with_context(check_size(xml), path));
  if (xml.starts_with("<topology version=\"3")) {
    return absl::InvalidArgumentError(
        path + ": is in hwloc's XML format 3; export it with lstopo --export-xml-flags v2");
  }
  HwlocTree tree = new_tree("");
  // After a failed set_xmlbuffer, hwloc would load the live host in its place.
  if (!trim(xml).ends_with("</topology>") || !has_all_sets(xml) ||
      hwloc_topology_set_xmlbuffer(tree.get(), xml.c_str(), static_cast<int>(xml.size() + 1)) !=
          0 ||
      hwloc_topology_load(tree.get()) != 0) {
    return absl::InvalidArgumentError(
        path + ": is not a whole hwloc XML topology; make one with lstopo --disallowed --whole-io");
  }
  return tree;
}

absl::StatusOr<HwlocTree> load_host(const HostRoot& root) {
  const std::string cpus = root.path("/sys/devices/system/cpu");
  // Given a wrong root, hwloc would quietly describe the machine that Berth runs on.
  if (list_directory(cpus).empty()) {
    return absl::NotFoundError(cpus +
                               ": is missing or empty; the host root must hold the host's /sys");
  }
  HwlocTree tree = new_tree(root.path(""));
  hwloc_topology_set_components(tree.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  // Without this fall-back, a root that hwloc cannot make sense of has no CPUs and fails.
  hwloc_topology_set_components(tree.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "no_os");
  if (hwloc_topology_load(tree.get()) != 0 ||
      hwloc_get_nbobjs_by_type(tree.get(), HWLOC_OBJ_CORE) == 0) {
    return absl::UnavailableError(cpus + ": hwloc finds no CPU topology there");
  }
  hwloc_obj_t machine = hwloc_get_root_obj(tree.get());
  if (hwloc_obj_get_info_by_name(machine, "HostName") == nullptr) {
    note(machine, "HostName", read_attribute(root.resolve("/etc/hostname")).value_or(""));
  }
  note_cpus(tree.get(), root);
  note_devices(tree.get(), root);
  return tree;
}

}  // namespace berth
