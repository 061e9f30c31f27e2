#include "qrm/preference.h"

#include <doctest/doctest.h>

#include <bit>
#include <set>

#include "providers/hardware/hardware.h"
#include "qrm/closest/devices.h"
#include "tests/support/admission_cases.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

using qrm::Units;

qrm::Machine machine_of(const Topology& topology, int shares = 1) {
  qrm::Inventory inventory = whole_inventory(topology);
  for (DeviceRef offer : std::vector(inventory.devices)) {
    for (int share = 1; share < shares && offer.resource == kGpu; ++share) {
      offer.id += '+';
      inventory.devices.push_back(offer);
    }
  }
  return must(qrm::Machine::make(std::make_shared<const Topology>(topology), inventory));
}

Units gpus_of(const qrm::Machine& machine) {
  Units units;
  for (const qrm::Machine::Unit& unit : machine.resource(kGpu).units) units.push_back(&unit);
  return units;
}

std::int64_t cost_of(const qrm::Machine& machine, const Units& units) {
  std::int64_t cost = 0;
  for (std::size_t a = 0; a < units.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) cost += qrm::link_cost(machine, *units[a], *units[b]);
  }
  return cost;
}

void check_against_every_subset(const qrm::Machine& machine, const Units& available,
                                const Units& required = {}) {
  std::map<std::size_t, std::int64_t> best;
  for (unsigned mask = 1; mask < 1U << available.size(); ++mask) {
    Units subset;
    for (unsigned rest = mask; rest != 0; rest &= rest - 1)
      subset.push_back(available[std::countr_zero(rest)]);
    if (!std::ranges::includes(subset, required)) continue;
    const std::int64_t cost = cost_of(machine, subset);
    std::int64_t& least = best.try_emplace(subset.size(), cost).first->second;
    least = std::min(least, cost);
  }
  for (const auto& [count, cost] : best) {
    Units chosen = qrm::prefer_devices(
        machine, {}, {.available = available, .required = required, .count = count},
        Preference::kClosest);
    std::ranges::sort(chosen);
    REQUIRE(chosen.size() == count);
    CHECK(std::ranges::includes(available, chosen));
    CHECK(std::ranges::includes(chosen, required));
    CHECK(cost_of(machine, chosen) == cost);
  }
}

void check_machine(const Topology& topology, Dice& dice) {
  const qrm::Machine machine = machine_of(topology);
  const Units all = gpus_of(machine);
  check_against_every_subset(machine, all);
  for (int admission = 0; admission < 4; ++admission) {
    Units some;
    std::ranges::copy_if(all, std::back_inserter(some),
                         [&](const auto*) { return dice.chance(65); });
    check_against_every_subset(machine, some);
    if (!some.empty()) check_against_every_subset(machine, some, {some.back()});
  }
}

TEST_CASE("closest prefers the best-linked set of each size on random machines") {
  Dice dice(1);
  for (int admission = 0; admission < 40; ++admission) {
    const Topology topology = random_topology(dice);
    if (gpus_of(machine_of(topology)).size() <= 10) check_machine(topology, dice);
  }
}

TEST_SUITE("captures of real machines, from ../shared/machines" *
           doctest::skip(!is_directory(kSharedMachines))) {
  TEST_CASE("closest prefers the best-linked set of each size on real GPU servers") {
    Dice dice(1);
    for (const std::string name :
         {"aws-g4dn-metal-8xt4", "aws-p4d-8xa100", "aws-p5-8xh100", "dgx2h-16xv100",
          "epyc-trento-8xmi250x", "epyc-turin-4xh200-nvml", "epyc-turin-4xh200-pci-only",
          "power9-4xv100-gpu-numa"}) {
      INFO(name);
      const Topology topology = must(load_topology({.xml_file = kSharedMachines + name + ".xml"}));
      REQUIRE(gpus_of(machine_of(topology)).size() >= 4);
      check_machine(topology, dice);
    }
  }
}

TEST_CASE("packed fills a GPU before the next, and balanced uses all before any twice") {
  const qrm::Machine machine = machine_of(make_topology({.gpus_per_switch = 2}), 3);
  const auto devices_after = [&](Preference preference, int pods) {
    Units available = gpus_of(machine);
    std::set<std::string> used;
    for (int pod = 0; pod < pods; ++pod) {
      const auto* unit =
          qrm::prefer_devices(machine, {}, {.available = available, .count = 1}, preference).at(0);
      used.insert(unit->device.pci_address);
      std::erase(available, unit);
    }
    return used.size();
  };
  CHECK(devices_after(Preference::kPacked, 3) == 1);
  CHECK(devices_after(Preference::kPacked, 4) == 2);
  CHECK(devices_after(Preference::kBalanced, 4) == 4);
}

TEST_CASE("the shares of one request go to distinct devices under every policy") {
  const qrm::Machine machine = machine_of(make_topology({.gpus_per_switch = 2}), 3);
  for (const Preference preference :
       {Preference::kClosest, Preference::kPacked, Preference::kBalanced}) {
    for (std::size_t count = 1; count <= 12; ++count) {
      const Units chosen = qrm::prefer_devices(
          machine, {}, {.available = gpus_of(machine), .count = count}, preference);
      std::set<std::string> devices;
      for (const auto* unit : chosen) devices.insert(unit->device.pci_address);
      CHECK(std::set(chosen.begin(), chosen.end()).size() == count);
      CHECK(devices.size() == std::min<std::size_t>(count, 4));
    }
  }
}

}  // namespace
}  // namespace berth::test
