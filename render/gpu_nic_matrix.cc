// How far each GPU is from each NIC, in the words of `nvidia-smi topo -m`.

#include <fmt/format.h>

#include <algorithm>

#include "model/topology.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

// Only what distances depend on.
Topology sockets_and_numa_nodes(const v1::Topology& message) {
  Topology topology;
  for (const v1::Socket& socket : message.sockets())
    topology.sockets.push_back({.id = socket.id(), .cpus = cpus_in(socket.cpus())});
  for (const v1::NumaNode& numa_node : message.numa_nodes()) {
    NumaNode& added = topology.nodes.emplace_back(NumaNode{.id = numa_node.id()});
    for (const Socket& socket : topology.sockets) {
      if (std::ranges::count(numa_node.sockets(), socket.id) > 0) added.nearby_cpus |= socket.cpus;
    }
  }
  return topology;
}

Device position_of(const v1::Device& message) {
  Device device;
  for (const int id : message.numa_nodes()) device.nodes.insert(id);
  device.pcie_path = {message.pcie_path().begin(), message.pcie_path().end()};
  return device;
}

std::string code_of(std::optional<PcieDistance> distance) {
  if (!distance) return "?";
  switch (*distance) {
    case PcieDistance::kSameSwitch: return "PIX";
    case PcieDistance::kSeveralSwitches: return "PXB";
    case PcieDistance::kHostBridge: return "PHB";
    case PcieDistance::kSameNode: return "NODE";
    case PcieDistance::kSameSocket:
    case PcieDistance::kAcrossSockets: break;
  }
  return "SYS";
}

// A card's ports and virtual functions are equally far from everything, so they share a row.
std::vector<std::vector<const v1::Device*>> nics_by_card(const v1::Topology& topology) {
  std::vector<std::vector<const v1::Device*>> cards;
  for (const v1::Device& device : topology.devices()) {
    if (device.kind() != "nic") continue;
    if (cards.empty() || position_of(*cards.back().front()) != position_of(device))
      cards.emplace_back();
    cards.back().push_back(&device);
  }
  return cards;
}

}  // namespace

std::string gpu_nic_matrix(const v1::Topology& topology) {
  std::vector<Row> rows = {{"NIC"}};
  std::vector<Device> gpus;
  for (const v1::Device& device : topology.devices()) {
    if (device.kind() != "gpu") continue;
    gpus.push_back(position_of(device));
    rows[0].push_back(device.gpu().has_index() ? fmt::format("GPU{}", device.gpu().index())
                                               : device.pci_address());
  }
  const Topology machine = sockets_and_numa_nodes(topology);
  for (const auto& card : nics_by_card(topology)) {
    const v1::Device& nic = *card.front();
    Row& row =
        rows.emplace_back(Row{join({nic.pci_address(), nic.names().empty() ? "" : nic.names(0),
                                    card.size() > 1 ? fmt::format("+{}", card.size() - 1) : ""},
                                   " ")});
    for (const Device& gpu : gpus) row.push_back(code_of(machine.distance(gpu, position_of(nic))));
  }
  if (gpus.empty() || rows.size() == 1) return "";
  return '\n' + table(rows) +
         paragraph("Nearest first: ",
                   "PIX, one PCIe switch; PXB, several switches; PHB, a host bridge; NODE, one "
                   "NUMA node; SYS, different NUMA nodes. +N counts a card's other functions.");
}

}  // namespace berth::render
