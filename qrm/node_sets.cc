#include "qrm/node_sets.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace berth::qrm {
namespace {

// A need with the most that each node can add, and the nodes in falling order of that.
struct RankedNeed {
  RankedNeed(Need source, Mask domain) : need(std::move(source)) {
    for (const int node : Bits{domain})
      gains.emplace_back(need.supply(bit(node)) - need.supply(0), bit(node));
    std::ranges::sort(gains, std::greater());
  }

  [[nodiscard]] bool can_be_met(Mask chosen, Mask open, int missing) const {
    std::uint64_t supply = need.supply(chosen);
    for (auto gain = gains.begin(); missing > 0 && supply < need.amount && gain != gains.end();
         ++gain) {
      if ((gain->second & open) == 0) continue;
      supply += gain->first;
      --missing;
    }
    return supply >= need.amount;
  }

  Need need;
  std::vector<std::pair<std::uint64_t, Mask>> gains;
};

// The sum of all needs, each as a share of its amount. Where the CPUs are free on some nodes and
// the memory on others, each need alone looks easy, and only their sum shows that it is not.
Need blend(const Family& family) {
  constexpr std::uint64_t kWhole = 1 << 20U;
  Need sum;
  for (const Need& need : family.needs) {
    const std::uint64_t anywhere = need.supply(0);
    if (need.amount <= anywhere) continue;
    sum.amount += kWhole;
    for (const int node : Bits{family.domain}) {
      const double share = static_cast<double>(need.supply(bit(node)) - anywhere) /
                           static_cast<double>(need.amount - anywhere);
      sum.by_node[node] += static_cast<std::uint64_t>(std::min(share, 1.0) * kWhole) + 1;
    }
  }
  return sum;
}

struct Walk {
  // Choosing the highest node first, lowest candidate first, gives the masks in rising order.
  bool descend(Mask chosen, Mask open, int missing) {
    if (!budget->spend()) return false;
    const auto possible = [&](const RankedNeed& need) {
      return need.can_be_met(chosen, open, missing);
    };
    if (!std::ranges::all_of(needs, possible)) return true;
    if (*promising && !(*promising)(chosen, missing == 0 ? 0 : open, missing)) return true;
    if (missing == 0) return (*visit)(chosen);
    for (const int top : Bits{open}) {
      const Mask below = open & (bit(top) - 1);
      if (count(below) >= missing - 1 && !descend(chosen | bit(top), below, missing - 1))
        return false;
    }
    return true;
  }

  std::vector<RankedNeed> needs;
  Budget* budget = nullptr;
  const Promising* promising = nullptr;
  const std::function<bool(Mask)>* visit = nullptr;
};

}  // namespace

void Need::add(Mask nodes, std::uint64_t more) {
  (count(nodes) == 1 ? by_node[lowest(nodes)] : shared[nodes]) += more;
}

std::uint64_t Need::supply(Mask set) const {
  std::uint64_t total = 0;
  for (const int node : Bits{set}) total += by_node[node];
  // A supply that is on no NUMA node counts for every set.
  for (const auto& [nodes, part] : shared) total += nodes == 0 || (nodes & set) != 0 ? part : 0;
  return total;
}

bool Family::contains(Mask set) const {
  return set != 0 && within(required, set) && within(set, domain) &&
         std::ranges::all_of(needs,
                             [&](const Need& need) { return need.supply(set) >= need.amount; });
}

Family Family::operator&(const Family& other) const {
  Family both{
      .domain = domain & other.domain, .required = required | other.required, .needs = needs};
  both.needs.insert(both.needs.end(), other.needs.begin(), other.needs.end());
  return both;
}

Mask Family::some_small_set() const {
  const RankedNeed ranked(blend(*this), domain);
  Mask set = domain;
  for (auto gain = ranked.gains.rbegin(); gain != ranked.gains.rend(); ++gain) {
    if (contains(set & ~gain->second)) set &= ~gain->second;
  }
  return set;
}

void for_each_set(const Family& family, int size, Budget& budget, const Promising& promising,
                  const std::function<bool(Mask)>& visit) {
  if (size < std::max(1, count(family.required)) || size > count(family.domain) || family.empty())
    return;
  Walk walk{.budget = &budget, .promising = &promising, .visit = &visit};
  for (const Need& need : family.needs) walk.needs.emplace_back(need, family.domain);
  if (family.needs.size() > 1 && size > 1) walk.needs.emplace_back(blend(family), family.domain);
  walk.descend(family.required, family.domain & ~family.required, size - count(family.required));
}

std::optional<Mask> best_set(const Family& family, int size, Budget& budget,
                             const Machine* nearest_on, const Promising& promising) {
  std::optional<Mask> best;
  if (nearest_on == nullptr) {
    for_each_set(family, size, budget, promising, [&](Mask set) {
      best = set;
      return false;
    });
    return best;
  }
  const DistanceBound least(*nearest_on, family.domain);
  std::int64_t to_beat = 0;
  const Promising nearer = [&](Mask chosen, Mask open, int missing) {
    budget.spend(missing > 0 ? count(open) / 4 : 0);
    return (!best || least(chosen, open, missing) < to_beat) &&
           (!promising || promising(chosen, open, missing));
  };
  for_each_set(family, size, budget, nearer, [&](Mask set) {
    best = set;
    to_beat = nearest_on->total_distance(set);
    return true;
  });
  return best;
}

std::optional<Mask> narrowest_set(const Family& family, Budget& budget) {
  if (family.empty()) return std::nullopt;
  for (int size = 1; size <= count(family.domain) && !budget.exhausted(); ++size) {
    if (const auto set = best_set(family, size, budget)) return set;
  }
  return family.some_small_set();
}

DistanceBound::DistanceBound(const Machine& machine, Mask domain)
    : machine_(&machine), nearest_(machine.nodes.size()) {
  for (const int node : Bits{domain}) {
    std::vector<std::int64_t>& sums = nearest_[node];
    sums.push_back(0);
    for (const int other : Bits{domain & ~bit(node)})
      sums.push_back(machine.nodes[node].distances[other]);
    std::sort(sums.begin() + 1, sums.end());
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
  }
}

std::int64_t DistanceBound::operator()(Mask chosen, Mask open, int missing) const {
  const std::int64_t so_far = machine_->total_distance(chosen);
  if (missing == 0) return so_far;
  std::array<std::int64_t, kMaxNodes> added{};
  auto* end = added.begin();
  for (const int node : Bits{open}) {
    const std::vector<int>& distances = machine_->nodes[node].distances;
    *end = distances[node] + nearest_[node][missing - 1];
    for (const int other : Bits{chosen})
      *end += distances[other] + machine_->nodes[other].distances[node];
    ++end;
  }
  std::nth_element(added.begin(), added.begin() + missing - 1, end);
  return std::accumulate(added.begin(), added.begin() + missing, so_far);
}

}  // namespace berth::qrm
