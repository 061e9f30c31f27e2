#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "qrm/phrases.h"
#include "qrm/static/static.h"

namespace berth::qrm {
namespace {

// The kubelet's hints count no device that is on no node.
Need device_need(const std::string& resource, std::uint64_t wanted, const Units& units) {
  Need need{.resource = resource, .amount = wanted};
  for (const Machine::Unit* unit : units) {
    if (unit->plugin_nodes != 0) need.add(unit->plugin_nodes, 1);
  }
  return need;
}

std::set<std::string> offered_resources(const HintRequest& hint_request, const Machine& machine) {
  std::set<std::string> names;
  for (const ContainerSpec& container : hint_request.pod.containers) {
    if (hint_request.container != nullptr && hint_request.container != &container) continue;
    for (const std::string& name : container.resources()) {
      if (machine.resources.contains(name)) names.insert(name);
    }
  }
  return names;
}

// In the order in which the kubelet draws on them. It picks at random within each.
std::array<Units, 4> tiers_of(const std::string& resource, Mask hinted,
                              const Admission& admission) {
  std::array<Units, 4> tiers = {reusable_units(admission, resource)};
  for (const Machine::Unit* unit : admission.state.free_units(admission.machine, resource)) {
    std::size_t tier = 3;
    if (hinted != 0 && unit->plugin_nodes != 0) tier = (unit->plugin_nodes & hinted) != 0 ? 1 : 2;
    tiers.at(tier).push_back(unit);
  }
  return tiers;
}

void note_chance(const std::string& resource, const Units& tier, std::size_t taken,
                 Admission& admission) {
  Mask nodes = 0;
  for (const Machine::Unit* unit : tier) nodes |= unit->plugin_nodes;
  const bool matters = std::ranges::any_of(
      tier, [&](const Machine::Unit* unit) { return unit->plugin_nodes != nodes; });
  admission.certain = admission.certain && !matters;
  admission.notes.push_back(
      fmt::format("The kubelet picks {} of {} {} at random{}.", taken, tier.size(), resource,
                  matters ? ", from " + name_nodes(admission.machine.ids_of(nodes)) +
                                ", so this is one of several outcomes"
                          : ""));
}

}  // namespace

MaybeRefusal StaticDevices::propose(const HintRequest& hint_request, Admission& admission,
                                    std::vector<Proposal>& proposals) const {
  const Machine& machine = admission.machine;
  for (const std::string& resource : offered_resources(hint_request, machine)) {
    Units all;
    Mask device_nodes = 0;
    for (const Machine::Unit& unit : machine.resource(resource).units) {
      all.push_back(&unit);
      device_nodes |= unit.plugin_nodes;
    }
    if (device_nodes == 0) continue;
    const std::uint64_t wanted = hint_request.total(
        [&](const ContainerSpec& container) { return container.request(resource).rounded_up(); });
    const Mask domain = only_device_nodes_ ? device_nodes : machine.all_nodes;
    Hints hints{.sets = {.domain = domain}};
    Units available = given_units(machine, hint_request.container, resource);
    // If the kubelet has already chosen the devices, only those count, also for the minimum number
    // of NUMA nodes.
    if (!available.empty()) all = available;
    if (available.empty()) {
      available = reusable_units(admission, resource);
      for (const Machine::Unit* unit : available) {
        if (unit->plugin_nodes != 0) hints.sets.needs.push_back(device_need("", 1, {unit}));
      }
      std::ranges::copy(admission.state.free_units(machine, resource),
                        std::back_inserter(available));
    }
    const Need need = device_need(resource, wanted, available);
    Proposal proposal{.resource = resource, .needs = {need}};
    if (!hints.sets.needs.empty())
      proposal.remark = "it must include the NUMA nodes where an init container had " + resource;
    hints.sets.needs.push_back(need);
    const Family when_empty{.domain = domain, .needs = {device_need(resource, wanted, all)}};
    hints.preferred_size = count(narrowest_set(when_empty, admission.budget).value_or(domain));
    proposal.hints = {std::move(hints)};
    proposals.push_back(std::move(proposal));
  }
  return std::nullopt;
}

MaybeRefusal StaticDevices::allocate(const ContainerSpec& container, const Affinities& affinities,
                                     Admission& admission, Allocation& allocation) const {
  const Machine& machine = admission.machine;
  for (const std::string& resource :
       offered_resources({.pod = admission.pod, .container = &container}, machine)) {
    const std::uint64_t wanted = container.request(resource).rounded_up();
    std::array<Units, 4> tiers = {given_units(machine, &container, resource)};
    if (tiers[0].empty()) tiers = tiers_of(resource, affinities.of(resource).nodes, admission);
    std::uint64_t missing = wanted;
    for (const Units& tier : tiers) {
      const std::size_t taken = std::min<std::size_t>(missing, tier.size());
      if (taken > 0 && taken < tier.size()) note_chance(resource, tier, taken, admission);
      for (std::size_t i = 0; i < taken; ++i)
        allocation.devices.push_back({.ref = {.resource = resource,
                                              .id = tier[i]->device.id,
                                              .nodes = machine.ids_of(tier[i]->plugin_nodes)}});
      missing -= taken;
    }
    if (missing > 0) {
      return Refusal(kAllocationError,
                     fmt::format("needs {}, and the machine has {} free",
                                 amount_phrase(machine, resource, wanted),
                                 amount_phrase(machine, resource, wanted - missing)));
    }
  }
  return std::nullopt;
}

}  // namespace berth::qrm
