#include "qrm/closest/zone.h"

#include <fmt/format.h>

#include <algorithm>

namespace berth::qrm {
namespace {

// A path starts with the host bridge and the root port. What is below one root port is below one
// switch, and talks without crossing the CPU.
std::vector<std::string> root_port_of(const Machine::Unit& unit) {
  if (unit.hardware == nullptr) return {};
  const std::vector<std::string>& path = unit.hardware->pcie_path;
  if (path.size() < 2) return {unit.hardware->port()};
  return {path[0], path[1]};
}

}  // namespace

std::vector<Zone> Zone::all(const Machine& machine, const FreeResources& free_resources,
                            const GroupRequest& ask) {
  const auto cores =
      std::make_shared<const FreeCores>(machine, free_resources.cpus, free_resources.smt_sharing);
  std::vector<Zone> zones;
  if (ask.align == Align::kNone) {
    zones.push_back({machine, free_resources, ask, "the machine", machine.cpu_nodes, cores});
  } else if (ask.align == Align::kSocket) {
    for (const Socket& socket : machine.topology->sockets) {
      // A node may span sockets, where the firmware interleaves them.
      zones.push_back({machine, free_resources, ask, fmt::format("socket {}", socket.id),
                       machine.nodes_of(socket.cpus),
                       std::make_shared<const FreeCores>(machine, free_resources.cpus & socket.cpus,
                                                         free_resources.smt_sharing)});
    }
  } else if (ask.align == Align::kNuma || ask.devices.empty()) {
    for (const int node : Bits{machine.cpu_nodes})
      zones.push_back({machine, free_resources, ask,
                       fmt::format("NUMA node {}", machine.nodes[node].id), bit(node), cores});
  } else {
    std::map<std::vector<std::string>, Mask> switches;
    for (const auto& [resource, number] : ask.devices) {
      for (const Machine::Unit& unit : machine.resource(resource).units) {
        if (unit.hardware != nullptr)
          switches[root_port_of(unit)] |= unit.home != 0 ? unit.home : machine.cpu_nodes;
      }
    }
    for (const auto& [port, nodes] : switches) {
      for (const int node : Bits{nodes})
        zones.push_back(
            {machine, free_resources, ask,
             fmt::format("port {} on NUMA node {}", port.back(), machine.nodes[node].id), bit(node),
             cores, port});
    }
  }
  return zones;
}

Zone::Zone(const Machine& machine, const FreeResources& free_resources, const GroupRequest& ask,
           std::string name, Mask nodes, std::shared_ptr<const FreeCores> cores,
           const std::vector<std::string>& root_port)
    : machine_(&machine),
      free_resources_(&free_resources),
      ask_(&ask),
      name_(std::move(name)),
      cores_(std::move(cores)),
      family_{.domain = ask.whole_nodes ? nodes & free_resources.untouched_nodes : nodes},
      device_shares_(machine.nodes.size()) {
  if (ask.cpus > 0) {
    Need& need = family_.needs.emplace_back(Need{.resource = std::string(kCpuResource),
                                                 .amount = static_cast<std::uint64_t>(ask.cpus)});
    for (const int node : Bits{nodes}) need.by_node[node] = cores_->threads_on(node);
  }
  for (const auto& [type, bytes] : ask.memory) {
    Need& need = family_.needs.emplace_back(Need{.resource = type, .amount = bytes});
    for (const int node : Bits{nodes}) need.by_node[node] = free_resources.memory.at(type)[node];
  }
  add_devices(root_port);
  for (const int node : Bits{nodes}) {
    int alongside = 0;
    for (const int other : Bits{nodes})
      alongside += (machine.nodes[node].sockets & machine.nodes[other].sockets) != 0 ? 1 : 0;
    nodes_per_socket_ = std::max(nodes_per_socket_, alongside);
  }
}

void Zone::add_devices(const std::vector<std::string>& root_port) {
  std::map<std::string, std::uint64_t> megabits = free_resources_->megabits;
  for (const auto& [resource, units] : free_resources_->devices) {
    const DeviceKind kind = machine_->resource(resource).kind;
    Units sites = units;
    sites.erase(std::ranges::unique(sites, {}, &Machine::Unit::site).begin(), sites.end());
    for (const Machine::Unit* site : sites) {
      if (site->home != 0)
        device_shares_[lowest(site->home)] += 1'000'000 / static_cast<int>(sites.size());
    }
    const auto asked = ask_->devices.find(resource);
    if (asked == ask_->devices.end()) continue;
    DeviceWant want{.count = asked->second};
    Need need{.resource = resource, .amount = asked->second};
    std::map<std::string_view, std::size_t> per_port;
    for (const Machine::Unit* unit : units) {
      if (!root_port.empty() && root_port_of(*unit) != root_port) continue;
      if (kind == DeviceKind::kNic && ask_->megabits_per_nic > 0) {
        // A port is a candidate as many times as it has bandwidth for.
        if (unit->hardware == nullptr || ++per_port[unit->hardware->port()] > want.count) continue;
        std::uint64_t& left = megabits[unit->hardware->port()];
        if (left < ask_->megabits_per_nic) continue;
        left -= ask_->megabits_per_nic;
      }
      want.candidates.push_back(unit);
      need.add(unit->home, 1);
    }
    family_.needs.push_back(std::move(need));
    wants_.insert(kind == DeviceKind::kGpu ? wants_.begin() : wants_.end(), std::move(want));
  }
}

int Zone::fewest_sockets(Mask chosen, Mask open, int missing) const {
  Mask sockets = 0;
  for (const int node : Bits{chosen}) sockets |= machine_->nodes[node].sockets;
  for (const int node : Bits{open})
    missing -= within(machine_->nodes[node].sockets, sockets) ? 1 : 0;
  return count(sockets) + ((std::max(missing, 0) + nodes_per_socket_ - 1) / nodes_per_socket_);
}

std::optional<Candidate> Zone::best_spot(Budget& budget) const {
  if (family_.empty()) return std::nullopt;
  std::optional<Candidate> best;
  const DistanceBound least_distance(*machine_, family_.domain);
  const Promising promising = [&](Mask chosen, Mask open, int missing) {
    if (!best) return true;
    const int sockets = fewest_sockets(chosen, open, missing);
    if (sockets != best->cost.sockets) return sockets < best->cost.sockets;
    budget.spend(count(open) / 4);
    return least_distance(chosen, open, missing) <= best->cost.distance;
  };
  for (int size = 1; !best && size <= count(family_.domain); ++size) {
    for_each_set(family_, size, budget, promising, [&](Mask nodes) {
      consider(nodes, budget, best);
      return true;
    });
  }
  if (budget.exhausted()) consider(family_.some_small_set(), budget, best);
  return best;
}

void Zone::consider(Mask nodes, Budget& budget, std::optional<Candidate>& best) const {
  budget.spend(4);
  Candidate spot{.cost = {.nodes = count(nodes),
                          .sockets = machine_->count_sockets(nodes),
                          .distance = machine_->total_distance(nodes),
                          .mask = nodes}};
  Cost& cost = spot.cost;
  if (best && best->cost < cost) return;
  if (!wants_.empty()) {
    std::vector<DeviceWant> wants = wants_;
    for (DeviceWant& want : wants) {
      budget.spend(8 + (std::ssize(want.candidates) / 16));
      std::erase_if(want.candidates, [&](const Machine::Unit* unit) {
        return unit->home != 0 && (unit->home & nodes) == 0;
      });
    }
    DeviceChoice choice = choose_devices(*machine_, wants, budget);
    spot.devices = std::move(choice.units);
    cost.links = choice.link_cost;
    cost.pairing = choice.pairing_cost;
  }
  cost.away = count(nodes & ~ask_->near);
  if (cost.nodes == 1) cost.l3_groups = cores_->fewest_l3(lowest(nodes), ask_->cpus);
  for (const int node : Bits{nodes}) {
    cost.device_share += device_shares_[node];
    cost.free_cpus += cores_->threads_on(node);
  }
  if (!best || cost < best->cost) best = std::move(spot);
}

}  // namespace berth::qrm
