#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "base/text.h"
#include "base/units.h"
#include "providers/hardware/hwloc_tree.h"

namespace berth {
namespace {

std::vector<hwloc_obj_t> objects(hwloc_topology_t tree, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(tree, type, object)) != nullptr;) {
    found.push_back(object);
  }
  return found;
}

CpuSet to_cpus(hwloc_const_cpuset_t bitmap) {
  CpuSet cpus;
  for (int id = hwloc_bitmap_first(bitmap); is_valid_id(id); id = hwloc_bitmap_next(bitmap, id)) {
    cpus.insert(id);
  }
  return cpus;
}

std::optional<std::string> info(hwloc_obj_t object, const char* name) {
  const char* value = hwloc_obj_get_info_by_name(object, name);
  return value != nullptr ? std::optional(printable(value)) : std::nullopt;
}

std::optional<CpuSet> noted_cpus(hwloc_obj_t object, const char* name) {
  const auto text = info(object, name);
  if (!text) return std::nullopt;
  const auto cpus = CpuSet::parse(*text);
  return cpus.ok() ? std::optional(*cpus) : std::nullopt;
}

std::vector<CpuSet> cpu_groups(hwloc_topology_t tree, hwloc_obj_type_t type) {
  std::vector<CpuSet> groups;
  for (hwloc_obj_t object : objects(tree, type)) groups.push_back(to_cpus(object->cpuset));
  std::erase(groups, CpuSet());
  std::ranges::sort(groups, {}, &CpuSet::first);
  return groups;
}

std::vector<Socket> read_sockets(hwloc_topology_t tree) {
  std::vector<Socket> sockets;
  const std::vector<hwloc_obj_t> packages = objects(tree, HWLOC_OBJ_PACKAGE);
  // Some Arm firmware gives no ids, or huge ones.
  const bool numbered = std::ranges::all_of(
      packages, [](hwloc_obj_t package) { return is_valid_id(package->os_index); });
  sockets.reserve(packages.size());
  for (hwloc_obj_t package : packages) {
    sockets.push_back(
        {.id = static_cast<int>(numbered ? package->os_index : package->logical_index),
         .cpus = to_cpus(package->cpuset)});
  }
  std::ranges::sort(sockets, {}, &Socket::id);
  return sockets;
}

MemoryAmounts read_memory(const hwloc_obj& node) {
  const auto& memory = node.attr->numanode;
  MemoryAmounts amounts{{std::string(kMemoryResource), memory.local_memory}};
  // Sorted by size, and the first is the ordinary page.
  const std::span pages(memory.page_types, memory.page_types_len);
  for (const auto& page : pages.subspan(std::min<std::size_t>(1, pages.size()))) {
    amounts[hugepage_resource(page.size)] = page.size * page.count;
  }
  return amounts;
}

void read_distances(hwloc_topology_t tree, std::vector<NumaNode>& nodes) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  if (hwloc_distances_get_by_type(tree, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                  HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) != 0 ||
      count == 0) {
    return;
  }
  const auto id_at = [&](unsigned i) { return static_cast<int>(matrix->objs[i]->os_index); };
  for (unsigned from = 0; from < matrix->nbobjs; ++from) {
    const auto node = std::ranges::find(nodes, id_at(from), &NumaNode::id);
    for (unsigned to = 0; to < matrix->nbobjs && node != nodes.end(); ++to) {
      node->distances[id_at(to)] = static_cast<int>(matrix->values[(from * matrix->nbobjs) + to]);
    }
  }
  hwloc_distances_release(tree, matrix);
}

std::vector<NumaNode> read_nodes(hwloc_topology_t tree, CpuSet unclaimed) {
  // hwloc lends a CPU-less node its neighbours' CPUs. Where sysfs has not said who owns them, it
  // is the node of ordinary memory that is attached to the fewest, and has the lowest id.
  std::vector<hwloc_obj_t> claimants = objects(tree, HWLOC_OBJ_NUMANODE);
  std::ranges::sort(claimants, {}, [](hwloc_obj_t node) {
    const bool special = node->subtype != nullptr && std::string_view(node->subtype) != "DRAM";
    return std::tuple(special, hwloc_bitmap_weight(node->cpuset), node->os_index);
  });
  std::vector<NumaNode> nodes;
  for (hwloc_obj_t object : claimants) {
    if (!is_valid_id(object->os_index)) continue;
    const CpuSet nearby = to_cpus(object->cpuset);
    const CpuSet own = noted_cpus(object, kOwnCpusNote).value_or(nearby) & unclaimed;
    unclaimed -= own;
    nodes.push_back(
        {.id = static_cast<int>(object->os_index),
         .cpus = own,
         .nearby_cpus = own.empty() ? nearby : own,
         .memory = read_memory(*object),
         .gpu_address = normalise_pci_address(info(object, "PCIBusID").value_or("")).value_or("")});
  }
  std::ranges::sort(nodes, {}, &NumaNode::id);
  read_distances(tree, nodes);
  return nodes;
}

NodeSet nodes_of_device(hwloc_topology_t tree, hwloc_obj_t device, const Topology& topology) {
  CpuSet nearby = to_cpus(hwloc_get_non_io_ancestor_obj(tree, device)->cpuset);
  if (const auto noted = parse_number<int>(info(device, kNodeNote).value_or(""))) {
    if (topology.find_node(*noted) != nullptr) return {*noted};
    if (*noted < 0) nearby = topology.online;
  }
  // hwloc reports unknown locality as closeness to every NUMA node of the machine.
  const NodeSet nodes = topology.nodes_of(nearby);
  return nodes.size() > 1 && nodes == topology.nodes_of(topology.online) ? NodeSet() : nodes;
}

std::vector<std::string> path_to(const hwloc_obj& device) {
  std::vector<std::string> path;
  for (hwloc_obj_t up = device.parent; up->type == HWLOC_OBJ_BRIDGE; up = up->parent) {
    const auto& bridge = up->attr->bridge;
    path.push_back(bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI
                       ? pci_address_of(*up)
                       : fmt::format("pci{:04x}:{:02x}", bridge.downstream.pci.domain,
                                     bridge.downstream.pci.secondary_bus));
  }
  std::ranges::reverse(path);
  return path;
}

// Only an lstopo with the vendors' plugins leaves these.
void read_gpu_infos(hwloc_obj_t os_device, Device& device) {
  device.product = info(os_device, "GPUModel").value_or(device.product);
  for (const char* name : {"NVIDIAUUID", "AMDUUID", "LevelZeroUUID"}) {
    device.gpu.uuid = info(os_device, name).value_or(device.gpu.uuid);
  }
  for (const char* name : {"CUDAGlobalMemorySize", "RSMIVRAMSize"}) {
    if (const auto kib = parse_number<std::uint64_t>(info(os_device, name).value_or(""))) {
      device.gpu.memory_bytes = *kib * kKiB;
    }
  }
}

Device read_device(hwloc_topology_t tree, hwloc_obj_t object, const Topology& topology) {
  constexpr int kClassInfiniBand = 0x0207;
  const auto& pci = object->attr->pcidev;
  Device device{.pci_address = pci_address_of(*object),
                .vendor_id = pci.vendor_id,
                .product_id = pci.device_id,
                .product = info(object, "PCIDevice").value_or(""),
                .nodes = nodes_of_device(tree, object, topology),
                .pcie_path = path_to(*object),
                .rdma = pci.class_id == kClassInfiniBand,
                .physical_function = info(object, kPhysicalFunctionNote).value_or(""),
                .megabits = parse_number<std::uint64_t>(info(object, kMegabitsNote).value_or(""))};
  bool computes = false;
  for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type != HWLOC_OBJ_OS_DEVICE || child->name == nullptr) continue;
    const hwloc_obj_osdev_type_t type = child->attr->osdev.type;
    const std::string name = printable(child->name);
    if (type == HWLOC_OBJ_OSDEV_BLOCK || type == HWLOC_OBJ_OSDEV_DMA ||
        name.starts_with("controlD")) {
      continue;
    }
    device.names.push_back(name);
    device.rdma = device.rdma || type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    computes = computes || type == HWLOC_OBJ_OSDEV_COPROC || name.starts_with("renderD");
    read_gpu_infos(child, device);
  }
  for (const hwloc_info_s& entry : std::span(object->infos, object->infos_count)) {
    if (std::string_view(entry.name) == kSubfunctionNote) {
      device.names.push_back(printable(entry.value));
    }
  }
  std::ranges::sort(device.names);
  device.kind = classify_device(pci.class_id, pci.vendor_id, pci.device_id, computes);
  return device;
}

void read_gpu_links(hwloc_topology_t tree, const char* matrix_name, std::vector<Device>& devices) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  if (hwloc_distances_get_by_name(tree, matrix_name, &count, &matrix, 0) != 0 || count == 0) return;
  std::vector<std::string> addresses;
  for (hwloc_obj_t object : std::span(matrix->objs, matrix->nbobjs)) {
    if (object != nullptr && object->type == HWLOC_OBJ_OS_DEVICE) object = object->parent;
    // On POWER9 the links also reach the CPUs.
    addresses.push_back(
        object != nullptr && object->type == HWLOC_OBJ_PCI_DEVICE ? pci_address_of(*object) : "");
  }
  for (unsigned from = 0; from < matrix->nbobjs; ++from) {
    const auto gpu = std::ranges::find(devices, addresses[from], &Device::pci_address);
    if (gpu == devices.end() || gpu->kind != DeviceKind::kGpu) continue;
    for (unsigned to = 0; to < matrix->nbobjs; ++to) {
      const auto speed = static_cast<int>(
          std::min<std::uint64_t>(matrix->values[(from * matrix->nbobjs) + to] / 1000, 10'000));
      if (to != from && speed > 0 && !addresses[to].empty())
        gpu->gpu.link_speeds[addresses[to]] = speed;
    }
  }
  hwloc_distances_release(tree, matrix);
}

}  // namespace

std::string pci_address_of(const hwloc_obj& object) {
  const auto& pci = object.attr->pcidev;  // A bridge's upstream side has the same layout.
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", pci.domain, pci.bus, pci.dev, pci.func);
}

Topology to_topology(hwloc_topology_t tree) {
  hwloc_obj_t machine = hwloc_get_root_obj(tree);
  const CpuSet online = to_cpus(machine->cpuset);
  Topology topology{
      .host_name = info(machine, "HostName").value_or(""),
      .sockets = read_sockets(tree),
      .nodes = read_nodes(tree, online),
      .l3_groups = cpu_groups(tree, HWLOC_OBJ_L3CACHE),
      .cores = cpu_groups(tree, HWLOC_OBJ_CORE),
      .online = online,
      .offline =
          noted_cpus(machine, kOfflineNote).value_or(to_cpus(machine->complete_cpuset) - online),
      .isolated = noted_cpus(machine, kIsolatedNote),
  };
  for (hwloc_obj_t object : objects(tree, HWLOC_OBJ_PCI_DEVICE)) {
    topology.devices.push_back(read_device(tree, object, topology));
  }
  std::ranges::sort(topology.devices, {}, &Device::pci_address);
  for (const char* matrix : {"NVLinkBandwidth", "XGMIBandwidth"})
    read_gpu_links(tree, matrix, topology.devices);
  return topology;
}

}  // namespace berth
