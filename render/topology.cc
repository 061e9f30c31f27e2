#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "base/units.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string node_table(const v1::Topology& topology) {
  std::vector<Row> rows = {{"NUMA NODE", "SOCKET", "CPUS", "MEMORY", "HUGEPAGES", "DISTANCES"}};
  for (const v1::NumaNode& node : topology.numa_nodes()) {
    std::vector<std::string> pools;
    for (const v1::Hugepages& pool : node.hugepages()) {
      if (pool.bytes() == 0) continue;
      pools.push_back(fmt::format("{} of {}", format_bytes(pool.bytes()),
                                  pool.resource().substr(pool.resource().find('-') + 1)));
    }
    rows.push_back(
        {std::to_string(node.id()), node_list(node.sockets()), or_dash(node.cpus()),
         format_bytes(node.memory_bytes()), or_dash(join(pools)),
         node.distances().empty() ? "?" : fmt::format("{}", fmt::join(node.distances(), " "))});
  }
  return table(rows);
}

std::string device_table(const v1::Topology& topology) {
  std::vector<Row> rows = {{"KIND", "PCI ADDRESS", "NUMA NODE", "ROOT PORT", "DEVICE"}};
  for (const v1::Device& device : topology.devices()) {
    // Devices below one root port share a PCIe switch.
    const int depth = std::min(device.pcie_path_size(), 2);
    rows.push_back(
        {device.gpu().has_index() ? fmt::format("gpu {}", device.gpu().index()) : device.kind(),
         device.pci_address(), node_list(device.numa_nodes()),
         depth == 0 ? "?" : device.pcie_path(depth - 1),
         join({device_phrase(device), device.gpu().uuid()})});
  }
  return rows.size() > 1 ? '\n' + table(rows) : "";
}

}  // namespace

std::string topology(const v1::Topology& topology) {
  std::string out = paragraph(
      "Machine:  ", machine_phrase(topology) + ", " +
                        count_of(static_cast<std::size_t>(topology.l3_groups_size()), "L3 group"));
  if (!topology.offline_cpus().empty()) out += paragraph("Offline:  ", topology.offline_cpus());
  if (!topology.isolated_cpus().empty()) out += paragraph("Isolated: ", topology.isolated_cpus());
  CpuSet nodeless = cpus_in(topology.online_cpus());
  for (const v1::NumaNode& node : topology.numa_nodes()) nodeless -= cpus_in(node.cpus());
  if (!nodeless.empty()) out += paragraph("On no NUMA node: ", nodeless.str());
  return out + '\n' + node_table(topology) + device_table(topology) + gpu_nic_matrix(topology);
}

}  // namespace berth::render
