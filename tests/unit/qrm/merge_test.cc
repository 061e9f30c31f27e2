// The searches, against the enumeration that they stand in for.

#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "qrm/hints/hints.h"
#include "tests/support/machines.h"

namespace berth::test {
namespace {

using qrm::Mask;
using Kind = qrm::TopologyPolicy::Kind;
using List = std::vector<qrm::Affinity>;

qrm::Proposal random_proposal(const std::string& resource, const qrm::Machine& machine,
                              Dice& dice) {
  const auto some_nodes = [&] {
    return static_cast<Mask>(dice.roll(1, static_cast<int>(machine.all_nodes)));
  };
  qrm::Hints hints{.sets = {.domain = dice.chance(70) ? machine.all_nodes : some_nodes()},
                   .preferred_size = dice.roll(1, 3)};
  if (dice.chance(15)) hints.sets.required = qrm::bit(qrm::lowest(hints.sets.domain));
  if (resource == "cpu" && dice.chance(25)) hints.preferred_sockets = 1;
  for (int i = dice.roll(1, 2); i > 0; --i) {
    qrm::Need& need = hints.sets.needs.emplace_back(
        qrm::Need{.amount = static_cast<std::uint64_t>(dice.roll(1, 10))});
    for (const int node : qrm::Bits{machine.all_nodes}) need.by_node[node] = dice.roll(0, 6);
    if (dice.chance(20)) need.add(some_nodes(), 2);
  }
  qrm::Proposal proposal{
      .resource = resource, .hints = {hints}, .copies = resource == "memory" ? dice.roll(1, 2) : 1};
  if (const Mask group = machine.all_nodes & ~hints.sets.domain; group != 0 && resource == "memory")
    proposal.hints.push_back(
        {.sets = qrm::Family::only(group), .preferred_size = hints.preferred_size});
  return proposal;
}

List written_out(const qrm::Proposal& proposal, const qrm::Machine& machine) {
  List list;
  for (Mask set = 1; set <= machine.all_nodes; ++set) {
    for (const qrm::Hints& hints : proposal.hints) {
      if (hints.sets.contains(set)) list.push_back({set, hints.prefers(machine, set)});
    }
  }
  return list;
}

// Every way of picking one hint from each list, as the kubelet tries them.
qrm::Affinity enumerate(const std::vector<qrm::Proposal>& proposals, const qrm::Machine& machine,
                        bool closest) {
  std::set<std::pair<Mask, bool>> results = {{machine.all_nodes, true}};
  int target = 0;
  bool first = true;
  for (const qrm::Proposal& proposal : proposals) {
    const List list = written_out(proposal, machine);
    for (int copy = 0; copy < proposal.copies; ++copy) {
      std::set<std::pair<Mask, bool>> next;
      for (const auto& [set, preferred] : results) {
        if (list.empty()) next.emplace(set, false);
        for (const qrm::Affinity& hint : list) {
          if ((set & hint.nodes) != 0)
            next.emplace(set & hint.nodes,
                         preferred && hint.preferred && (first || set == hint.nodes));
        }
      }
      results = next;
      first = false;
    }
    if (!list.empty())
      target = std::max(target, qrm::count(std::ranges::min(list, {}, [](const auto& hint) {
                                             return qrm::count(hint.nodes);
                                           }).nodes));
  }
  if (results.empty()) return {machine.all_nodes, false};
  const auto [set, preferred] = std::ranges::min(results, {}, [&](const auto& result) {
    const int size = qrm::count(result.first);
    return std::tuple(!result.second, result.second || size > target ? size : target - size,
                      closest ? machine.total_distance(result.first) : 0, result.first);
  });
  return {set, preferred};
}

struct Bench {
  explicit Bench(Dice& dice)
      : engine(make_engine(
            make_topology({.sockets = dice.roll(2, 3), .nodes_per_socket = dice.roll(1, 2)}),
            {.policy = "static"})) {}

  std::optional<qrm::Affinities> merge(const qrm::TopologyPolicy& policy,
                                       const std::vector<qrm::Proposal>& proposals) {
    qrm::Admission admission{.machine = engine.machine(), .state = state, .pod = pod};
    auto result = policy.merge(proposals, admission);
    CHECK_FALSE(admission.budget.exhausted());
    return result;
  }

  qrm::Engine engine;
  qrm::State state;
  PodSpec pod;
};

TEST_CASE("the merge chooses what enumerating all hints would") {
  int unpreferred = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Bench bench(dice);
    const qrm::Machine& machine = bench.engine.machine();
    std::vector<qrm::Proposal> proposals;
    for (const char* resource : {"cpu", "memory", kGpu}) {
      if (proposals.empty() || dice.chance(70))
        proposals.push_back(random_proposal(resource, machine, dice));
    }
    const bool closest = dice.chance(50);
    const qrm::Affinity expected = enumerate(proposals, machine, closest);
    const qrm::Affinity found =
        bench.merge({.kind = Kind::kBestEffort, .prefer_closest = closest}, proposals)
            .value()
            .common;
    REQUIRE(found.nodes == expected.nodes);
    REQUIRE(found.preferred == expected.preferred);
    REQUIRE(bench.merge({.kind = Kind::kRestricted}, proposals).has_value() == expected.preferred);
    unpreferred += expected.preferred ? 0 : 1;
  }
  CHECK(unpreferred > 300);
  CHECK(unpreferred < 1400);
}

bool nest(Mask a, Mask b) { return qrm::within(a, b) || qrm::within(b, a); }

// The unpreferred hints among the devices', and the widest set. Nothing if the sets do not nest.
std::optional<std::pair<int, int>> numeric_score(Mask aligned, const qrm::Affinity& gpu,
                                                 const qrm::Affinity& nic) {
  if (!nest(aligned, gpu.nodes) || !nest(aligned, nic.nodes) || !nest(gpu.nodes, nic.nodes))
    return std::nullopt;
  return std::pair((gpu.preferred ? 0 : 1) + (nic.preferred ? 0 : 1),
                   qrm::count(aligned | gpu.nodes | nic.nodes));
}

TEST_CASE("the numeric merge finds the best sets that nest") {
  int admitted = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Bench bench(dice);
    const qrm::Machine& machine = bench.engine.machine();
    std::vector<qrm::Proposal> proposals;
    std::vector<List> lists;
    for (const char* resource : {"cpu", "memory", kGpu, kNic})
      lists.push_back(
          written_out(proposals.emplace_back(random_proposal(resource, machine, dice)), machine));
    std::set<Mask> aligned;
    for (const qrm::Affinity& cpu : lists[0]) {
      if (std::ranges::any_of(lists[1], [&](const auto& memory) {
            return memory.nodes == cpu.nodes && (cpu.preferred || memory.preferred);
          }))
        aligned.insert(cpu.nodes);
    }
    std::set<std::optional<std::pair<int, int>>> scores;
    for (const Mask set : aligned) {
      for (const qrm::Affinity& gpu : lists[2]) {
        for (const qrm::Affinity& nic : lists[3]) scores.insert(numeric_score(set, gpu, nic));
      }
    }
    scores.erase(std::nullopt);
    const auto found = bench.merge({.kind = Kind::kNumeric}, proposals);
    REQUIRE(found.has_value() == !scores.empty());
    if (!found) continue;
    ++admitted;
    CHECK(aligned.contains(found->common.nodes));
    CHECK(numeric_score(found->common.nodes, found->of(kGpu), found->of(kNic)) == *scores.begin());
  }
  CHECK(admitted > 40);
}

}  // namespace
}  // namespace berth::test
