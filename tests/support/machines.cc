#include "tests/support/machines.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace berth::test {
namespace {

void add_switch(const Shape& shape, int node, int position, int number, Topology& topology) {
  for (int slot = 0; slot < shape.gpus_per_switch + shape.nics_per_switch; ++slot) {
    const bool gpu = slot < shape.gpus_per_switch;
    const auto bridge = [&](int bus, int device) {
      return fmt::format("{:04x}:{:02x}:{:02x}.0", position, bus, device);
    };
    const int bus = 16 * (number + 1);
    topology.devices.push_back(
        {.pci_address = bridge(bus + 2 + slot, 0),
         .kind = gpu ? DeviceKind::kGpu : DeviceKind::kNic,
         .product = gpu ? "Model G" : "Model N",
         .nodes = {node},
         .pcie_path = {fmt::format("pci{:04x}:00", position), bridge(0, number), bridge(bus, 0),
                       bridge(bus + 1, slot)},
         .megabits = gpu ? std::nullopt : std::optional<std::uint64_t>(100'000)});
  }
}

Topology build(const Shape& shape, Dice* dice) {
  Topology topology;
  int cpu = 0;
  int id = 0;
  for (int position = 0; position < shape.sockets * shape.nodes_per_socket; ++position) {
    if (position % shape.nodes_per_socket == 0)
      topology.sockets.push_back({.id = position / shape.nodes_per_socket});
    NumaNode node{.id = id,
                  .memory = {{"memory", shape.gib_per_node * kGiB}, {"hugepages-1Gi", 2 * kGiB}}};
    id += dice != nullptr ? dice->roll(1, 40) : 1;
    for (int l3 = 0; l3 < shape.l3_per_node; ++l3) {
      CpuSet& group = topology.l3_groups.emplace_back();
      for (int core = dice != nullptr ? dice->roll(1, shape.cores_per_l3) : shape.cores_per_l3;
           core > 0; --core) {
        const int width = dice != nullptr && dice->chance(25) ? 1 : shape.threads;
        group |= topology.cores.emplace_back(CpuSet::range(cpu, cpu + width - 1));
        cpu += width;
      }
      node.cpus |= group;
    }
    topology.sockets.back().cpus |= node.nearby_cpus = node.cpus;
    topology.online |= node.cpus;
    for (int number = 0; number < shape.switches_per_node; ++number)
      add_switch(shape, node.id, position, number, topology);
    topology.nodes.push_back(std::move(node));
  }
  // The sockets stand in a ring.
  for (int a = 0; a < std::ssize(topology.nodes); ++a) {
    for (int b = a; b < std::ssize(topology.nodes); ++b) {
      const int apart = (b / shape.nodes_per_socket) - (a / shape.nodes_per_socket);
      const int hops = std::min(apart, shape.sockets - apart);
      const int distance =
          a == b ? 10 : 12 + (10 * hops) + (dice != nullptr ? dice->roll(0, 1) : 0);
      topology.nodes[a].distances[topology.nodes[b].id] =
          topology.nodes[b].distances[topology.nodes[a].id] = distance;
    }
  }
  return topology;
}

}  // namespace

Topology make_topology(const Shape& shape) { return build(shape, nullptr); }

Topology random_topology(Dice& dice) {
  Topology topology = build({.sockets = dice.roll(1, 2),
                             .nodes_per_socket = dice.roll(1, 2),
                             .l3_per_node = dice.roll(1, 2),
                             .cores_per_l3 = 2,
                             .threads = dice.roll(1, 2),
                             .switches_per_node = 2,
                             .gpus_per_switch = 2,
                             .gib_per_node = 10},
                            &dice);
  std::erase_if(topology.devices, [&](const Device&) { return dice.chance(60); });
  for (Device& a : topology.devices) {
    for (const Device& b : topology.devices) {
      if (&a < &b && a.kind == DeviceKind::kGpu && b.kind == DeviceKind::kGpu && dice.chance(20))
        a.gpu.nvlinks.push_back({b.pci_address, dice.roll(1, 2)});
    }
  }
  if (dice.chance(30))
    topology.nodes.push_back(
        {.id = 255, .nearby_cpus = topology.nodes[0].cpus, .memory = {{"memory", 64 * kGiB}}});
  return topology;
}

qrm::Inventory whole_inventory(const Topology& topology, int functions) {
  qrm::Inventory inventory;
  for (const NumaNode& node : topology.nodes) {
    MemoryAmounts& amounts = inventory.memory[node.id] = node.memory;
    for (const auto& [type, bytes] : node.memory) amounts["memory"] -= type == "memory" ? 0 : bytes;
  }
  for (const Device& device : topology.devices) {
    const bool gpu = device.kind == DeviceKind::kGpu;
    for (int i = 0; (gpu || device.kind == DeviceKind::kNic) && i < (gpu ? 1 : functions); ++i) {
      inventory.devices.push_back(
          {.resource = gpu ? kGpu : kNic,
           .id = i == 0 ? device.pci_address : fmt::format("{}::{}", device.pci_address, i),
           .plugin_nodes = {device.nodes.begin(), device.nodes.end()},
           .nodes = device.nodes,
           .pci_address = device.pci_address});
    }
  }
  return inventory;
}

qrm::Engine make_engine(const Topology& topology, const qrm::Section& section, int functions) {
  return qrm::Engine::make(section, std::make_shared<const Topology>(topology),
                           whole_inventory(topology, functions))
      .value();
}

PodSpec make_pod(const std::string& name, const std::string& limits) {
  PodSpec pod{.ref = {.namespace_name = "default", .name = name, .uid = name},
              .containers = {{.name = "main"}}};
  for (const std::string_view word : words(limits)) {
    const std::vector<std::string_view> sides = split(word, '=');
    const std::string resource =
        (sides[0] == "gpu" || sides[0] == "nic" ? "example.com/" : "") + std::string(sides[0]);
    if (sides.at(1) != "0") pod.containers[0].limits[resource] = Quantity::parse(sides[1]).value();
  }
  return pod;
}

NodeSet footprint(const Topology& topology, const Allocation& allocation) {
  NodeSet nodes = topology.nodes_of(allocation.cpus) | allocation.mems;
  for (const AllocatedDevice& device : allocation.devices) nodes |= device.ref.nodes;
  return nodes;
}

int l3_groups_of(const Topology& topology, const CpuSet& cpus) {
  return static_cast<int>(std::ranges::count_if(
      topology.l3_groups, [&](const CpuSet& group) { return group.intersects(cpus); }));
}

}  // namespace berth::test
