#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "model/topology.h"
#include "model/workload.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

constexpr std::size_t kMostAlikeDevices = 4;

struct Owner {
  std::string name;
  CpuSet cpus;
  char mark = 0;
};

class Drawing {
 public:
  explicit Drawing(const v1::Node& node) : node_(&node) {
    for (const v1::Pod& pod : node.pods()) {
      if (pod.state() != "finished") add_owners(pod);
    }
    for (const std::string& core : node.topology().cores()) cores_.push_back(cpus_in(core));
  }

  std::string draw() {
    std::string out;
    CpuSet nodeless = cpus_in(node_->topology().online_cpus());
    for (const v1::NumaNode& numa : node_->topology().numa_nodes()) {
      const CpuSet cpus = cpus_in(numa.cpus());
      nodeless -= cpus;
      const std::string socket =
          numa.sockets().empty() ? "" : ", socket " + node_list(numa.sockets());
      out += '\n' + paragraph(fmt::format("NUMA node {}{}: ", numa.id(), socket),
                              cpus.empty() ? "no CPUs" : "CPUs " + cpus.str());
      out += cores(cpus) + resources(numa.id()) + devices(numa.id());
    }
    const std::string rest = cores(nodeless) + resources(std::nullopt) + devices(std::nullopt);
    if (!rest.empty()) out += "\nOn no known NUMA node:\n" + rest;
    std::vector<std::string> legend = {"one group for each core"};
    for (const auto& [mark, meaning] :
         std::map<char, std::string>{{'.', "shared"},
                                     {'#', "reserved"},
                                     {'+', "held, but by no listed container"},
                                     {'!', "held twice"},
                                     {'*', "another owner"},
                                     {'?', "unknown"}}) {
      if (used_marks_.contains(mark)) legend.push_back(fmt::format("{} {}", mark, meaning));
    }
    if (used_marks_.empty()) return out;
    return out + '\n' + paragraph("Cores: ", join(legend, "; ")) +
           paragraph("Held:  ", "what is assigned or pinned to containers, of what may be");
  }

 private:
  void add_owners(const v1::Pod& pod) {
    const char mark = pod.mark().empty() ? '*' : pod.mark().front();
    CpuSet pool = cpus_in(pod.cpus());
    for (const v1::Container& container : pod.containers()) {
      const CpuSet cpus = cpus_in(container.cpus());
      if (!cpus.empty())
        owners_.push_back({subject(pod.namespace_(), pod.name(), container.name()), cpus, mark});
      pool -= cpus;
      for (const v1::PluginDevice& device : container.devices()) {
        if (!device.admin_access())
          holders_[device.pci_address()].insert(subject(pod.namespace_(), pod.name()));
      }
    }
    if (!pool.empty()) owners_.push_back({subject(pod.namespace_(), pod.name()), pool, mark});
  }

  std::string cores(const CpuSet& cpus) {
    if (cpus.empty()) return {};
    std::map<int, char> marks;
    for (const int cpu : cpus_in(node_->kubelet().reserved_cpus())) marks[cpu] = '#';
    for (const int cpu : cpus_in(node_->kubelet().unlisted_cpus())) marks[cpu] = '+';
    CpuSet held;
    std::vector<Row> key;
    for (const Owner& owner : owners_) {
      if (!owner.cpus.intersects(cpus)) continue;
      for (const int cpu : owner.cpus) marks[cpu] = held.contains(cpu) ? '!' : owner.mark;
      held |= owner.cpus;
      key.push_back({std::string(1, owner.mark), owner.name, (owner.cpus & cpus).str()});
    }
    std::vector<std::string> groups;
    CpuSet left = cpus;
    const auto draw_core = [&](const CpuSet& core) {
      std::string& group = groups.emplace_back();
      for (const int cpu : core& left) {
        group += marks.try_emplace(cpu, node_->kubelet().known() ? '.' : '?').first->second;
      }
      used_marks_.insert(group.begin(), group.end());
      left -= core;
    };
    for (const CpuSet& core : cores_) draw_core(core);
    while (!left.empty()) draw_core({left.first()});
    return paragraph("  cores  ", join(groups, " ")) + table(key, 9);
  }

  [[nodiscard]] std::string resources(std::optional<int> id) const {
    std::vector<std::string> parts;
    for (const v1::NumaResource& row : node_->resources()) {
      const std::uint64_t limit = row.has_allocatable() ? row.allocatable() : row.capacity();
      if ((row.has_numa_node() ? std::optional(row.numa_node()) : std::nullopt) != id ||
          (limit == 0 && row.assigned() == 0)) {
        continue;
      }
      const bool bytes = is_memory_resource(row.resource());
      const auto amount = [&](bool known, std::uint64_t value) -> std::string {
        if (!known) return "?";
        return bytes ? format_bytes(value) : std::to_string(value);
      };
      parts.push_back(fmt::format("{} {} of {}", row.resource(),
                                  amount(row.has_assigned(), row.assigned()),
                                  amount(row.has_allocatable() || row.has_capacity(), limit)));
    }
    std::string out = parts.empty() ? "" : paragraph("  held   ", join(parts));
    for (const v1::FreeMemory& free : node_->free_memory()) {
      if (free.numa_node() == id)
        out += paragraph("  unused ",
                         format_bytes(free.bytes()) + " of memory, as the kernel counts it");
    }
    return out;
  }

  [[nodiscard]] std::string devices(std::optional<int> id) const {
    std::map<std::pair<std::string, std::string>, std::vector<const v1::Device*>> alike;
    for (const v1::Device& device : node_->topology().devices()) {
      if (id ? std::ranges::count(device.numa_nodes(), *id) > 0 : device.numa_nodes().empty()) {
        alike[{device.kind(), device.kind() == "gpu" ? device.pci_address() : device.pci_id()}]
            .push_back(&device);
      }
    }
    std::vector<Row> rows;
    for (const auto& [key, group] : alike) {
      const auto is_held = [&](const v1::Device* device) {
        return holders_.contains(device->pci_address());
      };
      if (group.size() > kMostAlikeDevices) {
        rows.push_back({fmt::format("{:5}", key.first), group[0]->pci_address(),
                        fmt::format("and {} more {}", group.size() - 1,
                                    group[0]->product().empty() ? key.second : group[0]->product()),
                        fmt::format("{} held", std::ranges::count_if(group, is_held))});
        continue;
      }
      for (const v1::Device* device : group) {
        rows.push_back(
            {fmt::format("{:5}", key.first), device->pci_address(), device_phrase(*device)});
        if (!is_held(device)) continue;
        const std::set<std::string>& pods = holders_.at(device->pci_address());
        rows.back().push_back(name_some({pods.begin(), pods.end()}));
      }
    }
    return table(rows, 2);
  }

  const v1::Node* node_;
  std::vector<Owner> owners_;
  std::vector<CpuSet> cores_;
  std::map<std::string, std::set<std::string>> holders_;  // Pods, by PCI address.
  std::set<char> used_marks_;
};

}  // namespace

std::string numa_nodes(const v1::Node& node) { return Drawing(node).draw(); }

}  // namespace berth::render
