#include "qrm/closest/closest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "qrm/closest/asks.h"
#include "qrm/closest/take.h"
#include "qrm/phrases.h"

namespace berth::qrm {
namespace {

FreeResources take_stock(const ContainerSpec& container, const MemoryAmounts& memory,
                         bool smt_sharing, const Admission& admission) {
  const Machine& machine = admission.machine;

  FreeResources free_resources{
      .cpus = admission.state.grantable_cpus(machine),
      .smt_sharing = smt_sharing,
      .megabits = machine.port_megabits,
      .untouched_nodes =
          machine.cpu_nodes & ~machine.nodes_of(admission.state.held_cpus() |
                                                (admission.state.withheld - machine.reserved))};
  for (const auto& [id, booked] : admission.state.memory)
    free_resources.untouched_nodes &= ~machine.mask_of({id});
  for (const auto& [type, bytes] : memory) {
    for (const int node : Bits{machine.all_nodes})
      free_resources.memory[type].push_back(admission.state.free_memory(machine, node, type));
  }
  for (const auto& [resource, offered] : machine.resources) {
    Units& units = free_resources.devices[resource] = given_units(machine, &container, resource);
    if (!units.empty()) continue;
    // The kubelet hands on an init container's devices before it takes others.
    units = reusable_units(admission, resource);
    if (!units.empty() && units.size() >= container.request(resource).rounded_up()) continue;
    std::ranges::copy(admission.state.free_units(machine, resource), std::back_inserter(units));
    std::ranges::sort(units);
  }
  for (const Allocation& allocation : admission.state.allocations) {
    for (const AllocatedDevice& device : allocation.devices) {
      const Machine::Unit* unit =
          device.megabits > 0 ? machine.find_unit(device.ref.resource, device.ref.id) : nullptr;
      if (unit == nullptr || unit->hardware == nullptr) continue;
      std::uint64_t& left = free_resources.megabits[unit->hardware->port()];
      left -= std::min(left, device.megabits);
    }
  }
  return free_resources;
}

// What the container's memory nodes must have room for. Empty, with a note, if its memory cannot be
// pinned.
MemoryAmounts memory_to_pin(const ContainerSpec& container, const Treatment& treatment,
                            Admission& admission) {
  MemoryAmounts amounts;
  std::string obstacle = container.memory_unknown;
  for (const auto& [resource, limit] : container.limits) {
    if (is_memory_resource(resource) && !limit.is_zero()) amounts[resource] = limit.rounded_up();
  }
  if (!amounts.contains(std::string(kMemoryResource))) obstacle = "it has no memory limit";
  for (const auto& [type, bytes] : amounts) {
    std::uint64_t free = 0;
    for (const int node : Bits{admission.machine.cpu_nodes})
      free += admission.state.free_memory(admission.machine, node, type);
    if (free < bytes && treatment.align == Align::kNone && !treatment.whole_nodes)
      obstacle = fmt::format("the NUMA nodes with CPUs have {} free",
                             amount_phrase(admission.machine, type, free));
  }
  if (obstacle.empty()) return amounts;
  admission.note_unpinned(container, obstacle);
  return {};
}

std::string explain_refusal(const Machine& machine, const FreeResources& free_resources,
                            const GroupRequest& ask) {
  GroupRequest loose = ask;
  loose.align = Align::kNone;
  const std::vector<Zone> whole = Zone::all(machine, free_resources, loose);
  const std::vector<Need>& needs = whole[0].family().needs;
  std::string text = total_shortage_phrase(machine, needs, machine.cpu_nodes);
  if (text.empty() && ask.whole_nodes && whole[0].family().empty()) {
    text = fmt::format(
        "needs {} on NUMA nodes of its own, and other containers have CPUs or memory on {}",
        needs_phrase(machine, needs),
        name_nodes(machine.ids_of(machine.cpu_nodes & ~free_resources.untouched_nodes)));
  } else if (text.empty()) {
    std::vector<Place> places;
    for (const Zone& zone : Zone::all(machine, free_resources, ask)) {
      Place& place = places.emplace_back(Place{.name = zone.name()});
      for (const Need& need : zone.family().needs)
        place.free.push_back(need.supply(zone.family().domain));
    }
    constexpr std::array<std::string_view, 4> kWhere = {
        "together", "on one socket", "on one NUMA node", "under one PCIe switch"};
    text = shortage_phrase(machine, needs, kWhere.at(static_cast<std::size_t>(ask.align)), places);
    if (places.empty()) text += ", and the devices' ids name no hardware that is known";
  }
  const int broken = free_resources.cpus.size() -
                     static_cast<int>(ask.cpus > 0 ? needs[0].supply(machine.cpu_nodes) : 0);
  if (ask.cpus > 0 && broken > 0)
    text += fmt::format("; {} on partly used cores, which only smt_sharing gives out",
                        broken == 1 ? "1 more CPU is" : fmt::format("{} more CPUs are", broken));
  if (ask.megabits_per_nic > 0) {
    text += fmt::format("; a NIC counts only if its port has {} unbooked",
                        format_megabits(ask.megabits_per_nic));
    std::uint64_t most = 0;
    for (const auto& [port, megabits] : free_resources.megabits) most = std::max(most, megabits);
    text += machine.port_megabits.empty()
                ? ", and no port's speed is known: set nic_speeds"
                : ", and the most that any has is " + format_megabits(most);
  }
  return text;
}

// Places a container's groups in order, each on its best Candidate that still leaves room for the
// rest.
class GroupSearch {
 public:
  GroupSearch(std::vector<GroupRequest> asks, Admission& admission)
      : asks_(std::move(asks)), admission_(&admission) {}

  bool place(std::size_t next, const FreeResources& free_resources, Mask used,
             Allocation& allocation) {
    if (next == asks_.size()) return true;
    const Machine& machine = admission_->machine;
    GroupRequest ask = asks_[next];
    ask.near = used;
    const std::vector<Zone> zones = Zone::all(machine, free_resources, ask);
    admission_->budget.spend(asks_.size() > 1 ? 200 + (40 * std::ssize(zones)) : 0);
    std::vector<std::pair<Candidate, const Zone*>> spots;
    for (const Zone& zone : zones) {
      if (auto spot = zone.best_spot(admission_->budget))
        spots.emplace_back(*std::move(spot), &zone);
    }
    std::ranges::stable_sort(spots, {}, [](const auto& entry) { return entry.first.cost; });
    if (spots.empty() && (refusal_.empty() || next > deepest_)) {
      deepest_ = next;
      refusal_ = (ask.name.empty() ? "" : "group " + ask.name + ' ') +
                 explain_refusal(machine, free_resources, ask);
      if (next > 0) refusal_ += ", once its other groups are placed";
    }
    for (const auto& [spot, zone] : spots) {
      FreeResources rest = free_resources;
      Allocation grown = allocation;
      take_candidate(machine, *zone, ask, spot, rest, grown);
      if (place(next + 1, rest, used | spot.cost.mask, grown)) {
        allocation = std::move(grown);
        return true;
      }
      if (admission_->budget.exhausted()) break;
    }
    return false;
  }

  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  std::vector<GroupRequest> asks_;
  Admission* admission_;
  std::size_t deepest_ = 0;
  std::string refusal_;
};

std::string explain_allocation(const Machine& machine, const Allocation& allocation) {
  std::vector<std::string> parts;
  const auto l3_groups =
      std::ranges::count_if(machine.topology->l3_groups,
                            [&](const CpuSet& group) { return group.intersects(allocation.cpus); });
  if (l3_groups > 0) parts.push_back("in " + count_of(l3_groups, "L3 group"));
  if (!allocation.idle.empty())
    parts.push_back(name_cpus(allocation.idle) + " kept idle, so that no core is shared");
  for (const auto& [name, cpus] : allocation.groups)
    parts.push_back(
        fmt::format("group {} has {}", name, cpus.empty() ? "no CPUs" : name_cpus(cpus)));
  std::map<DeviceKind, std::set<int>> sites;
  for (const AllocatedDevice& device : allocation.devices)
    sites[machine.resource(device.ref.resource).kind].insert(
        machine.find_unit(device.ref.resource, device.ref.id)->site);
  // Each GPU's nearest NIC, at worst.
  int farthest = -1;
  for (const int gpu : sites[DeviceKind::kGpu]) {
    int nearest = -1;
    for (const int nic : sites[DeviceKind::kNic]) {
      const int distance = machine.pcie_distance[gpu][nic];
      nearest = nearest < 0 ? distance : std::min(nearest, distance);
    }
    farthest = std::max(farthest, nearest);
  }
  if (farthest >= 0)
    parts.push_back(fmt::format("each GPU has a NIC {}{}",
                                name_of(static_cast<PcieDistance>(farthest)),
                                farthest > 0 ? " or nearer" : ""));
  return fmt::format("{}", fmt::join(parts, "; "));
}

class ClosestPolicy : public Policy {
 public:
  explicit ClosestPolicy(const Options& options)
      : smt_sharing_(options.flag("smt_sharing")),
        strict_(options.flag("strict_cpu_reservation")) {}

  MaybeRefusal place(const ContainerSpec& container, const Treatment& treatment,
                     Admission& admission, Allocation& allocation) const override {
    const CpuClass usual =
        guaranteed_cpus(admission.pod, container) > 0 ? CpuClass::kDedicated : CpuClass::kShared;
    if (class_of(container, treatment, usual) == CpuClass::kDedicated)
      allocation.cpu_class = CpuClass::kDedicated;
    return place_closest(container, treatment, smt_sharing_, admission, allocation);
  }

  [[nodiscard]] bool takes_whole_cores() const override { return !smt_sharing_; }

  [[nodiscard]] Pools pools(const Machine& machine, const State& state) const override {
    return {{"", shared_pool(machine, state, strict_)}};
  }

  [[nodiscard]] Room room(const Machine& machine, const State& state, int position) const override {
    return closest_room(machine, state, position, smt_sharing_);
  }

 private:
  bool smt_sharing_;
  bool strict_;
};

}  // namespace

CpuClass class_of(const ContainerSpec& container, const Treatment& treatment, CpuClass usual) {
  const CpuClass asked = treatment.cpu_class.value_or(usual);
  return asked == CpuClass::kDedicated && container.request(kCpuResource).is_zero()
             ? CpuClass::kShared
             : asked;
}

MaybeRefusal place_closest(const ContainerSpec& container, const Treatment& treatment,
                           bool smt_sharing, Admission& admission, Allocation& allocation) {
  const Machine& machine = admission.machine;
  const bool dedicated = allocation.cpu_class == CpuClass::kDedicated;
  const auto cpus = static_cast<int>(
      std::min<std::uint64_t>(container.request(kCpuResource).rounded_up(), kMaxId));
  if (!dedicated && (treatment.align != Align::kNone || treatment.whole_nodes) && cpus > 0)
    admission.notes.push_back(
        fmt::format("The CPUs of {} are shared, so no alignment applies to them.", container.name));
  const MemoryAmounts memory =
      dedicated ? memory_to_pin(container, treatment, admission) : MemoryAmounts();
  std::vector<GroupRequest> asks;
  if (MaybeRefusal refusal =
          make_asks(container, treatment, dedicated ? cpus : 0, memory, admission, asks))
    return refusal;
  if (asks.empty()) return std::nullopt;

  GroupSearch search(std::move(asks), admission);
  const FreeResources free_resources =
      take_stock(container, memory, treatment.smt_sharing.value_or(smt_sharing), admission);
  Mask pod_nodes = 0;
  for (const Allocation& sibling : admission.state.allocations)
    pod_nodes |= sibling.owner.pod == admission.pod.ref ? machine.nodes_of(sibling.cpus) : 0;
  if (!search.place(0, free_resources, pod_nodes, allocation))
    return Refusal(kAffinityError, search.refusal());
  for (const MemoryBlock& block : allocation.memory) admission.state.book(machine, block);
  allocation.explanation = explain_allocation(machine, allocation);
  return std::nullopt;
}

Room closest_room(const Machine& machine, const State& state, int position, bool smt_sharing) {
  const CpuSet free = machine.nodes[position].cpus & state.grantable_cpus(machine);
  Room room{
      {std::string(kCpuResource), FreeCores(machine, free, smt_sharing).threads_on(position)}};
  for (const auto& [type, bytes] : machine.nodes[position].memory)
    room[type] = has(machine.cpu_nodes, position) ? state.free_memory(machine, position, type) : 0;
  return room;
}

PolicyKind closest_policy() {
  return {.name = "closest",
          .options = {kSmtSharingOption,
                      {"strict_cpu_reservation", Option::Type::kBool, "false",
                       "Keep the reserved CPUs out of the shared pool"}},
          .keys = {"class", "align", "whole_nodes", "smt_sharing", "nic_bandwidth", "groups"},
          .make = [](const PolicySettings& settings) -> absl::StatusOr<std::unique_ptr<Policy>> {
            return std::make_unique<ClosestPolicy>(settings.options);
          }};
}

}  // namespace berth::qrm
