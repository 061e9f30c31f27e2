// `closest` against trying every set of nodes, devices and cores. The costs are worked out here
// from the topology, as docs/policies.md states them.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/units.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

using Devices = std::vector<const Device*>;
// Nodes, sockets, distance, NVLinks negated, PCIe between GPUs, GPU to NIC; L3s, device share,
// CPUs.
using Score = std::array<std::int64_t, 9>;

struct Request {
  int cpus = 0;
  int gib = 0;
  int gpus = 0;
  int nics = 0;
};

template <typename Item, typename Visit>
void for_each_subset(const std::vector<Item>& items, int size, const Visit& visit) {
  for (unsigned picks = 0; picks < 1U << items.size(); ++picks) {
    if (size >= 0 && std::popcount(picks) != size) continue;
    std::vector<Item> subset;
    for (const int i : qrm::Bits{picks}) subset.push_back(items[i]);
    visit(subset);
  }
}

class Judge {
 public:
  Judge(const qrm::Engine& engine, qrm::State state, Request request)
      : machine_(engine.machine()),
        topology_(*machine_.topology),
        state_(std::move(state)),
        request_(request) {}

  [[nodiscard]] std::optional<Score> best() const {
    std::optional<Score> least;
    for (qrm::Mask mask = 1; mask <= machine_.cpu_nodes; ++mask) {
      const NodeSet nodes = machine_.ids_of(mask);
      std::uint64_t memory = 0;
      for (const int node : qrm::Bits{mask}) memory += state_.free_memory(machine_, node, "memory");
      const std::optional<int> l3 = fewest_l3(nodes);
      if (!l3 || memory < request_.gib * kGiB) continue;
      for_each_subset(free_devices(kGpu, nodes), request_.gpus, [&](const Devices& gpus) {
        for_each_subset(free_devices(kNic, nodes), request_.nics, [&](const Devices& nics) {
          const Score one = score(nodes, gpus, nics, *l3);
          least = std::min(least.value_or(one), one);
        });
      });
    }
    return least;
  }

  [[nodiscard]] Score of(const Allocation& allocation) const {
    Devices gpus;
    Devices nics;
    for (const AllocatedDevice& device : allocation.devices)
      (device.ref.resource == kGpu ? gpus : nics).push_back(topology_.find_device(device.ref.id));
    return score(footprint(topology_, allocation), gpus, nics,
                 l3_groups_of(topology_, allocation.cpus));
  }

 private:
  [[nodiscard]] std::vector<CpuSet> free_cores(const NodeSet& nodes) const {
    std::vector<CpuSet> cores = topology_.cores;
    std::erase_if(cores, [&](const CpuSet& core) {
      return core.intersects(machine_.reserved | state_.held_cpus()) ||
             !nodes.includes(topology_.nodes_of(core));
    });
    return cores;
  }

  [[nodiscard]] std::optional<int> fewest_l3(const NodeSet& nodes) const {
    CpuSet free;
    for (const CpuSet& core : free_cores(nodes)) free |= core;
    std::vector<int> sizes;
    for (const CpuSet& group : topology_.l3_groups) {
      if (group.intersects(free)) sizes.push_back((group & free).size());
    }
    std::optional<int> fewest;
    for_each_subset(sizes, -1, [&](const std::vector<int>& some) {
      if (std::accumulate(some.begin(), some.end(), 0) >= request_.cpus)
        fewest = std::min(fewest.value_or(99), static_cast<int>(some.size()));
    });
    return fewest;
  }

  [[nodiscard]] Devices free_devices(const char* resource, const NodeSet& nodes) const {
    Devices devices;
    for (const qrm::Machine::Unit* unit : state_.free_units(machine_, resource)) {
      if (nodes.includes(unit->hardware->nodes)) devices.push_back(unit->hardware);
    }
    return devices;
  }

  [[nodiscard]] int apart(const Device* a, const Device* b) const {
    return static_cast<int>(topology_.distance(*a, *b).value());
  }

  [[nodiscard]] int nearest_sum(const Devices& from, const Devices& to) const {
    int sum = 0;
    for (const Device* a : from)
      sum += to.empty()
                 ? 0
                 : apart(a, std::ranges::min(to, {}, [&](const Device* b) { return apart(a, b); }));
    return sum;
  }

  [[nodiscard]] Score score(const NodeSet& nodes, const Devices& gpus, const Devices& nics,
                            int l3) const {
    Score total = {nodes.size(),
                   topology_.sockets_of(nodes).size(),
                   0,
                   0,
                   0,
                   nearest_sum(gpus, nics) + nearest_sum(nics, gpus),
                   l3,
                   0,
                   0};
    for (const char* resource : {kGpu, kNic}) {
      const auto all = std::ssize(free_devices(resource, topology_.node_ids()));
      if (all > 0) total[7] += 1'000'000 / all * std::ssize(free_devices(resource, nodes));
    }
    for (const int a : nodes) {
      for (const int b : nodes) total[2] += topology_.find_node(a)->distances.at(b);
    }
    const Devices& leaders = gpus.empty() ? nics : gpus;
    for (const Device* a : leaders) {
      for (const Device* b : leaders) {
        for (const NvLink& link : a->gpu.nvlinks)
          total[3] -= link.peer == b->pci_address ? link.links : 0;
        total[4] += a < b ? apart(a, b) : 0;
      }
    }
    for (const CpuSet& core : free_cores(nodes)) total[8] += core.size();
    if (nodes.size() > 1) total[6] = 0;
    return total;
  }

  const qrm::Machine& machine_;
  const Topology& topology_;
  qrm::State state_;
  Request request_;
};

TEST_CASE("closest finds the optimum that brute force finds") {
  int wide = 0;
  int compared = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const qrm::Engine engine = make_engine(random_topology(dice), {.policy = "closest"});
    const qrm::Machine& machine = engine.machine();
    qrm::State state;
    for (int step = 0; step < 5; ++step) {
      const auto some = [&](const char* resource, int most) {
        return machine.resources.contains(resource) && dice.chance(60) ? dice.roll(1, most) : 0;
      };
      const Request request{.cpus = dice.roll(1, 5),
                            .gib = dice.chance(80) ? 1 : dice.roll(2, 10),
                            .gpus = some(kGpu, 3),
                            .nics = some(kNic, 2)};
      const Judge judge(engine, state, request);
      const std::optional<Score> best = judge.best();
      const qrm::Decision decision =
          engine.admit(make_pod("p" + std::to_string(step),
                                fmt::format("cpu={} memory={}Gi gpu={} nic={}", request.cpus,
                                            request.gib, request.gpus, request.nics)),
                       state);
      INFO(decision.explanation);
      REQUIRE(decision.proven);
      REQUIRE((decision.admitted && !decision.allocations[0].mems.empty()) == best.has_value());
      if (!best) continue;
      REQUIRE(fmt::format("{}", fmt::join(judge.of(decision.allocations[0]), " ")) ==
              fmt::format("{}", fmt::join(*best, " ")));
      ++compared;
      wide += (*best)[0] > 1 ? 1 : 0;
    }
  }
  CHECK(compared > 500);
  CHECK(wide > 150);
}

}  // namespace
}  // namespace berth::test
