// What must hold for every policy, on random machines under random churn.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <set>

#include "qrm/planner.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

qrm::Section random_section(Dice& dice) {
  qrm::Section section{.policy = std::string(qrm::all_policies().at(dice.roll(0, 2)).name)};
  if (section.policy == "static") {
    constexpr std::array kMerges = {"none", "best-effort", "restricted", "single-numa-node",
                                    "numeric"};
    constexpr std::array kOptions = {
        "full_pcpus_only", "distribute_cpus_across_numa", "distribute_cpus_across_cores",
        "prefer_align_cpus_by_uncorecache", "prefer_closest_numa_nodes"};
    section.options = {{"topology_policy", kMerges.at(dice.roll(0, 4))},
                       {"memory_policy", dice.chance(50) ? "Static" : "None"},
                       {"topology_scope", dice.chance(50) ? "pod" : "container"},
                       {kOptions.at(dice.roll(0, 4)), "true"}};
    return section;
  }
  qrm::Rule& rule = section.rules.emplace_back();
  for (const std::string_view key : qrm::askable_keys()) rule.allow[std::string(key)] = Pattern();
  return section;
}

PodSpec random_pod(int number, Dice& dice) {
  PodSpec pod = make_pod("p" + std::to_string(number), "");
  pod.containers.clear();
  for (int i = dice.roll(1, 3); i > 0; --i) {
    const std::string limits =
        fmt::format("cpu={} memory={}Gi hugepages-1Gi={}Gi gpu={} nic={}",
                    dice.chance(20) ? "500m" : std::to_string(dice.roll(1, 4)), dice.roll(1, 6),
                    dice.roll(0, 4) / 4, dice.roll(0, 6) / 3, dice.roll(0, 4) / 4);
    ContainerSpec& container = pod.containers.emplace_back(make_pod("", limits).containers[0]);
    container.name = "c" + std::to_string(i);
    if (i > 1) container.role = dice.chance(50) ? Role::kInit : Role::kSidecar;
  }
  const std::vector<std::pair<std::string, std::string>> asks = {
      {"class", "dedicated_cores"},
      {"class", "dedicated_cores"},
      {"class", "reclaimed_cores"},
      {"pool", "a"},
      {"pool", "b"},
      {"align", "numa"},
      {"align", "socket"},
      {"align", "pcie-switch"},
      {"smt-sharing", "true"},
      {"whole-nodes", "true"},
      {"nic-bandwidth", "60G"},
      {"groups", R"([{"cpus": 1}, {"cpus": 1}])"}};
  for (int i = dice.roll(0, 3); i > 0; --i) {
    const auto& [key, value] = asks.at(dice.roll(0, static_cast<int>(asks.size()) - 1));
    pod.annotations["berth.dev/" + key] = value;
  }
  return pod;
}

void check_holdings(const qrm::Engine& engine, const qrm::State& state) {
  const qrm::Machine& machine = engine.machine();
  for (const Allocation& allocation : state.allocations) {
    REQUIRE((machine.cpus - machine.reserved).includes(allocation.held_cpus()));
    for (const Allocation& other : state.allocations) {
      // Only an init container passes on what it had, and only within its pod.
      if (&other >= &allocation ||
          (other.owner.pod.uid == allocation.owner.pod.uid && other.role == Role::kInit))
        continue;
      REQUIRE_FALSE(allocation.held_cpus().intersects(other.held_cpus()));
      for (const AllocatedDevice& device : allocation.devices)
        REQUIRE(std::ranges::count(other.devices, device.ref.id,
                                   [](const AllocatedDevice& one) { return one.ref.id; }) == 0);
    }
  }
  for (const int node : qrm::Bits{machine.all_nodes}) {
    const auto booked = state.memory.find(machine.nodes[node].id);
    if (booked == state.memory.end()) continue;
    for (const auto& [type, bytes] : booked->second.bytes)
      REQUIRE(bytes <= machine.allocatable(node, type));
  }
  const qrm::Pools pools = engine.pools(state);
  for (const auto& [name, cpus] : pools) {
    REQUIRE_FALSE(cpus.empty());
    REQUIRE_FALSE(cpus.intersects(state.held_cpus()));
  }
  for (const Allocation& allocation : state.allocations)
    REQUIRE((!allocation.cpus.empty() || pools.contains(allocation.pool)));
}

void check_amounts(const PodSpec& pod, const qrm::Decision& decision, const qrm::Machine& machine) {
  REQUIRE(decision.allocations.size() == pod.containers.size());
  for (std::size_t i = 0; i < pod.containers.size(); ++i) {
    const Allocation& allocation = decision.allocations[i];
    const std::uint64_t cpus = allocation.cpu_class == CpuClass::kDedicated
                                   ? pod.containers[i].request("cpu").rounded_up()
                                   : 0;
    if (pod.annotations.contains("berth.dev/whole-nodes"))
      REQUIRE(allocation.cpus.size() >= cpus);
    else
      REQUIRE(allocation.cpus.size() == cpus);
    for (const auto& [resource, offered] : machine.resources)
      REQUIRE(std::ranges::count(allocation.devices, resource, [](const AllocatedDevice& one) {
                return one.ref.resource;
              }) == pod.containers[i].request(resource).rounded_up());
  }
}

TEST_CASE(
    "under churn nothing is held twice or reserved, results repeat, and release restores all") {
  int admitted = 0;
  int refused = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Topology topology = random_topology(dice);
    const qrm::Engine engine = make_engine(topology, random_section(dice), 3);
    qrm::State state;
    for (int step = 0; step < 30; ++step) {
      if (!state.allocations.empty() && dice.chance(50))
        qrm::Engine::release(
            std::string(
                state.allocations[dice.roll(0, static_cast<int>(state.allocations.size()) - 1)]
                    .owner.pod.uid),
            state);
      const PodSpec pod = random_pod(step, dice);
      const qrm::State before = state;
      const qrm::Decision decision = engine.admit(pod, state);
      INFO(decision.explanation);
      qrm::State again = before;
      REQUIRE(engine.admit(pod, again).explanation == decision.explanation);
      REQUIRE(again == state);
      ++(decision.admitted ? admitted : refused);
      if (decision.admitted)
        check_amounts(pod, decision, engine.machine());
      else
        REQUIRE(state == before);
      check_holdings(engine, state);
      qrm::Engine::release(pod.ref.uid, again);
      REQUIRE(again.allocations == before.allocations);
      // Within a memory group, the kubelet does not free from the node on which it booked.
      if (engine.section().policy != "static") REQUIRE(again == before);
    }
    while (!state.allocations.empty())
      qrm::Engine::release(std::string(state.allocations.back().owner.pod.uid), state);
    REQUIRE(state == qrm::State());
  }
  CHECK(admitted > 2000);
  CHECK(refused > 2000);
}

TEST_CASE("the largest request that is said to fit does, and the next larger does not") {
  int offers = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const qrm::Engine engine = make_engine(random_topology(dice), random_section(dice));
    const Resources totals = {{"cpu", Quantity(1000)},
                              {"memory", Quantity(1ULL << 40U)},
                              {"hugepages-1Gi", Quantity(1ULL << 40U)}};
    qrm::Planner planner(engine, {}, {.allocatable = totals}, nullptr);
    for (int step = 0; step < 6; ++step) {
      PodSpec pod =
          make_pod("p" + std::to_string(step), fmt::format("cpu={} memory=1Gi", dice.roll(1, 9)));
      pod.annotations = {{"berth.dev/class", "dedicated_cores"}, {"berth.dev/align", "numa"}};
      for (const qrm::Fit& fit : planner.admit(pod).largest_fits) {
        if (fit.requests.size() != 1 || !fit.requests.contains("cpu")) continue;
        ++offers;
        for (const std::uint64_t more : {0, 1}) {
          PodSpec smaller = pod;
          smaller.containers[0].limits["cpu"] =
              Quantity(fit.requests.at("cpu").rounded_up() + more);
          CHECK(qrm::Planner(planner).admit(smaller).decision.admitted == (more == 0));
        }
      }
    }
  }
  CHECK(offers > 100);
}

}  // namespace
}  // namespace berth::test
