#include "qrm/machine.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/workload.h"

namespace berth::qrm {
namespace {

void add_nodes(const Inventory& inventory, Machine& machine) {
  const Topology& topology = *machine.topology;
  for (const NumaNode& source : topology.nodes) {
    Machine::Node node{.id = source.id, .cpus = source.cpus};
    for (std::size_t i = 0; i < topology.sockets.size(); ++i) {
      if (topology.sockets[i].cpus.intersects(source.cpus))
        node.sockets |= bit(static_cast<int>(i));
    }
    for (const NumaNode& other : topology.nodes) {
      const auto known = source.distances.find(other.id);
      const int assumed = other.id == source.id ? 10 : 20;  // As the kernel does.
      node.distances.push_back(known != source.distances.end() ? known->second : assumed);
    }
    if (inventory.memory.contains(source.id)) node.memory = inventory.memory.at(source.id);
    const Mask own = bit(static_cast<int>(machine.nodes.size()));
    machine.all_nodes |= own;
    if (!source.cpus.empty()) machine.cpu_nodes |= own;
    machine.cpus |= source.cpus;
    machine.nodes.push_back(std::move(node));
  }
}

template <typename List, typename Cpus>
int position_holding(int cpu, const List& list, Cpus cpus) {
  const auto found = std::ranges::find_if(
      list, [&](const auto& item) { return std::invoke(cpus, item).contains(cpu); });
  return found == list.end() ? -1 : static_cast<int>(found - list.begin());
}

void add_cores(Machine& machine) {
  const Topology& topology = *machine.topology;
  CpuSet coreless = machine.cpus;
  const auto add = [&](const CpuSet& threads) {
    if (threads.empty()) return;
    const int cpu = threads.first();
    machine.cores.push_back(
        {.cpus = threads,
         .node = position_holding(cpu, machine.nodes, &Machine::Node::cpus),
         .socket = std::max(0, position_holding(cpu, topology.sockets, &Socket::cpus)),
         .l3 = position_holding(cpu, topology.l3_groups, std::identity())});
  };
  for (const CpuSet& core : topology.cores) {
    add(core & coreless);
    coreless -= core;
  }
  for (const int cpu : coreless) add({cpu});
  std::ranges::sort(machine.cores, {}, [](const Machine::Core& core) { return core.cpus.first(); });
}

// In GB/s. Through NVSwitches, any two GPUs have all that the lesser one has to the switches.
int link_speed_between(const Device& a, const Device& b, const Topology& topology) {
  constexpr int kNvLinkSpeed = 25;
  const auto speeds = [&](const Device& gpu, const Device& other) {
    std::map<std::string, int> by_peer = gpu.gpu.link_speeds;
    for (const NvLink& link : gpu.gpu.nvlinks) by_peer[link.peer] = link.links * kNvLinkSpeed;
    std::pair<int, int> direct_and_switched;
    for (const auto& [address, speed] : by_peer) {
      const Device* peer = topology.find_device(address);
      if (peer == &other) direct_and_switched.first = speed;
      if (peer == nullptr || peer->kind != DeviceKind::kGpu) direct_and_switched.second += speed;
    }
    return direct_and_switched;
  };
  const auto [a_direct, a_switched] = speeds(a, b);
  const auto [b_direct, b_switched] = speeds(b, a);
  const int speed = std::max({a_direct, b_direct, std::min(a_switched, b_switched)});
  // A hive tells neither the speed nor whether a link is direct, so it counts as the slowest link.
  const bool in_one_hive = !a.gpu.xgmi_hive.empty() && a.gpu.xgmi_hive == b.gpu.xgmi_hive;
  return speed == 0 && in_one_hive ? kNvLinkSpeed : speed;
}

PcieDistance distance_between(const Machine::Unit& a, const Machine::Unit& b,
                              const Machine& machine) {
  const auto host_bridge = [](const Machine::Unit& unit) -> std::string_view {
    if (unit.hardware == nullptr || unit.hardware->pcie_path.empty()) return {};
    return unit.hardware->pcie_path.front();
  };
  // Most pairs share none, and the masks are far quicker than the topology.
  if (!host_bridge(a).empty() && host_bridge(a) == host_bridge(b)) {
    if (const auto known = machine.topology->distance(*a.hardware, *b.hardware);
        known && *known <= PcieDistance::kHostBridge)
      return *known;
  }
  if ((a.home & b.home) != 0) return PcieDistance::kSameNode;
  const bool share_socket = machine.count_sockets(a.home | b.home) <
                            machine.count_sockets(a.home) + machine.count_sockets(b.home);
  return share_socket ? PcieDistance::kSameSocket : PcieDistance::kAcrossSockets;
}

DeviceKind kind_of(const Machine::Unit& unit) {
  if (unit.hardware != nullptr) return unit.hardware->kind;
  return is_gpu_resource(unit.device.resource) ? DeviceKind::kGpu : DeviceKind::kOther;
}

NodeSet valid_nodes(const std::vector<std::int64_t>& ids) {
  NodeSet nodes;
  for (const std::int64_t id : ids) {
    if (is_valid_id(id)) nodes.insert(static_cast<int>(id));
  }
  return nodes;
}

void add_devices(const Inventory& inventory, Machine& machine) {
  const Topology& topology = *machine.topology;
  std::map<std::pair<Mask, std::string>, std::vector<Machine::Unit>> by_site;
  for (const DeviceRef& device : inventory.devices) {
    const Machine::Unit unit{.device = device,
                             .hardware = topology.find_device(device.pci_address),
                             .plugin_nodes = machine.mask_of(valid_nodes(device.plugin_nodes)),
                             .home = machine.mask_of(topology.home_nodes(device.nodes))};
    by_site[{unit.home, unit.hardware != nullptr ? unit.hardware->port() : ""}].push_back(unit);
  }
  int site = 0;
  for (auto& [place, units] : by_site) {
    std::ranges::sort(
        units, {}, [](const Machine::Unit& unit) -> const std::string& { return unit.device.id; });
    for (Machine::Unit& unit : units) {
      unit.site = site;
      Machine::Resource& resource = machine.resources[unit.device.resource];
      if (resource.kind == DeviceKind::kOther) resource.kind = kind_of(unit);
      resource.units.push_back(unit);
    }
    std::vector<int>& distances = machine.pcie_distance.emplace_back();
    std::vector<int>& speeds = machine.link_speed.emplace_back();
    for (const auto& [other_place, others] : by_site) {
      const Machine::Unit& a = units.front();
      const Machine::Unit& b = others.front();
      distances.push_back(static_cast<int>(distance_between(a, b, machine)));
      const bool linked =
          a.hardware != nullptr && b.hardware != nullptr && a.hardware != b.hardware;
      speeds.push_back(linked ? link_speed_between(*a.hardware, *b.hardware, topology) : 0);
    }
    ++site;
  }
}

}  // namespace

absl::StatusOr<Machine> Machine::make(std::shared_ptr<const Topology> topology,
                                      const Inventory& inventory) {
  if (topology->nodes.size() > kMaxNodes || topology->sockets.size() > kMaxNodes) {
    return absl::InvalidArgumentError(
        fmt::format("the machine has more than {} NUMA nodes or sockets", kMaxNodes));
  }
  Machine machine{.topology = std::move(topology),
                  .predicts_kubelet = inventory.predicts_kubelet,
                  .port_megabits = inventory.port_megabits};
  add_nodes(inventory, machine);
  if (machine.cpus.empty())
    return absl::InvalidArgumentError("no NUMA node of the machine has a CPU");
  machine.reserved = inventory.reserved_cpus & machine.cpus;
  add_cores(machine);
  add_devices(inventory, machine);
  for (const Device& device : machine.topology->devices) {
    if (device.megabits) machine.port_megabits.emplace(device.pci_address, *device.megabits);
  }
  return machine;
}

Mask Machine::mask_of(const NodeSet& ids) const {
  Mask mask = 0;
  for (const int node : Bits{all_nodes}) mask |= ids.contains(nodes[node].id) ? bit(node) : 0;
  return mask;
}

NodeSet Machine::ids_of(Mask mask) const {
  NodeSet ids;
  for (const int node : Bits{mask}) ids.insert(nodes[node].id);
  return ids;
}

CpuSet Machine::cpus_of(Mask mask) const {
  CpuSet found;
  for (const int node : Bits{mask}) found |= nodes[node].cpus;
  return found;
}

Mask Machine::nodes_of(const CpuSet& some) const {
  Mask mask = 0;
  for (const int node : Bits{cpu_nodes}) mask |= nodes[node].cpus.intersects(some) ? bit(node) : 0;
  return mask;
}

int Machine::count_sockets(Mask mask) const {
  Mask sockets = 0;
  for (const int node : Bits{mask}) sockets |= nodes[node].sockets;
  return count(sockets);
}

std::int64_t Machine::total_distance(Mask mask) const {
  std::int64_t total = 0;
  for (const int from : Bits{mask}) {
    for (const int to : Bits{mask}) total += nodes[from].distances[to];
  }
  return total;
}

std::uint64_t Machine::allocatable(int position, const std::string& type) const {
  const auto found = nodes[position].memory.find(type);
  return found == nodes[position].memory.end() ? 0 : found->second;
}

const Machine::Resource& Machine::resource(std::string_view name) const {
  static const Resource none;
  const auto found = resources.find(name);
  return found == resources.end() ? none : found->second;
}

const Machine::Unit* Machine::find_unit(std::string_view name, std::string_view id) const {
  const std::vector<Unit>& units = resource(name).units;
  // They are sorted by site and then by id, and there are few sites.
  for (auto first = units.begin(); first != units.end();) {
    const auto last = std::ranges::upper_bound(first, units.end(), first->site, {}, &Unit::site);
    const auto found = std::ranges::lower_bound(
        first, last, id, {}, [](const Unit& unit) { return std::string_view(unit.device.id); });
    if (found != last && found->device.id == id) return &*found;
    first = last;
  }
  return nullptr;
}

}  // namespace berth::qrm
