#include "qrm/closest/devices.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace berth::qrm {
namespace {

constexpr int kFarther = static_cast<int>(PcieDistance::kAcrossSockets) + 1;

// How many units there are at each site.
using Tally = std::vector<std::pair<int, int>>;

Tally tally(const Units& units) {
  Tally sites;
  for (const Machine::Unit* unit : units) {
    if (sites.empty() || sites.back().first != unit->site) sites.emplace_back(unit->site, 0);
    ++sites.back().second;
  }
  return sites;
}

// Chooses the devices of one further resource to go with the leaders, the devices already chosen
// for the first resource. Each step takes the device that lowers the cost most. PCIe is a tree, and
// on a tree that gives the best choice.
class Follower {
 public:
  Follower(const Machine& machine, const Tally& leaders, const DeviceWant& want)
      : machine_(&machine),
        leaders_(&leaders),
        want_(&want),
        sites_(tally(want.candidates)),
        taken_(sites_.size()),
        nearest_(leaders.size(), kFarther) {}

  std::int64_t add_to(Units& units) {
    std::int64_t cost = 0;
    for (std::size_t turn = 0; turn < want_->count; ++turn) {
      std::optional<std::pair<Rank, std::size_t>> best;
      for (std::size_t i = 0; i < sites_.size(); ++i) {
        if (taken_[i] == sites_[i].second) continue;
        if (const auto entry = std::pair(rank(i), i); !best || entry < *best) best = entry;
      }
      const std::vector<int>& distance = machine_->pcie_distance[sites_[best->second].first];
      cost += reach(distance);
      for (std::size_t i = 0; i < nearest_.size(); ++i)
        nearest_[i] = std::min(nearest_[i], distance[(*leaders_)[i].first]);
      ++taken_[best->second];
    }
    for (std::size_t i = 0; i < nearest_.size(); ++i) cost += nearest_[i] * (*leaders_)[i].second;
    auto first = want_->candidates.begin();
    for (std::size_t i = 0; i < sites_.size(); first += sites_[i++].second)
      units.insert(units.end(), first, first + taken_[i]);
    return cost;
  }

 private:
  using Rank = std::pair<int, double>;

  [[nodiscard]] int reach(const std::vector<int>& distance) const {
    int least = kFarther;
    for (const auto& [site, number] : *leaders_) least = std::min(least, distance[site]);
    return least;
  }

  // The change in cost; then how many of its neighbours' devices each of its leaders would have.
  [[nodiscard]] Rank rank(std::size_t candidate) const {
    const std::vector<int>& distance = machine_->pcie_distance[sites_[candidate].first];
    const int own = reach(distance);
    int change = own;
    int served = 0;
    for (std::size_t i = 0; i < nearest_.size(); ++i) {
      const auto [site, number] = (*leaders_)[i];
      change -= std::max(0, nearest_[i] - distance[site]) * number;
      served += distance[site] == own ? number : 0;
    }
    int serving = 1;
    for (std::size_t i = 0; i < sites_.size(); ++i)
      serving += distance[sites_[i].first] <= own ? taken_[i] : 0;
    return {change, static_cast<double>(serving) / served};
  }

  const Machine* machine_;
  const Tally* leaders_;
  const DeviceWant* want_;
  Tally sites_;
  std::vector<int> taken_;
  std::vector<int> nearest_;  // By leader.
};

// Searches for the best set of leaders: the devices of the first DeviceWant.
class LeaderSearch {
 public:
  LeaderSearch(const Machine& machine, const std::vector<DeviceWant>& wants, Budget& budget)
      : machine_(&machine), wants_(&wants), budget_(&budget), wanted_(wants[0].count) {
    // Units of one site are alike, so more of them than are wanted add nothing.
    for (const Machine::Unit* unit : wants[0].candidates) {
      if (units_.size() < wanted_ || units_[units_.size() - wanted_]->site != unit->site)
        units_.push_back(unit);
    }
  }

  DeviceChoice run() {
    // Some plugins offer each megabyte of a GPU as a device.
    constexpr std::size_t kMostUnits = 256;
    if (units_.size() > kMostUnits) {
      chosen_.assign(units_.begin(), units_.begin() + static_cast<std::ptrdiff_t>(wanted_));
      consider(0, 0);
      return best_;
    }
    for (std::size_t i = 0; i < units_.size(); ++i) {
      std::vector<std::int64_t>& row = costs_.emplace_back();
      for (const Machine::Unit* other : units_)
        row.push_back(other == units_[i] ? 0 : link_cost(*machine_, *units_[i], *other));
      std::vector<std::int64_t>& sums = cheapest_.emplace_back(row);
      std::ranges::sort(sums);
      std::partial_sum(sums.begin(), sums.end(), sums.begin());
    }
    budget_->spend(std::ssize(units_) * std::ssize(units_) / 4);
    std::vector<std::int64_t> added(units_.size());
    for (std::size_t i = 0; i < units_.size(); ++i) {
      for (const Machine::Unit* other : wants_->front().beside)
        added[i] += link_cost(*machine_, *units_[i], *other);
    }
    descend(0, 0, 0, added);
    return best_;
  }

 private:
  // `added` is what each unit would add to `cost`. `loneliness` sums the chosen units' costs to
  // all.
  void descend(std::size_t next, std::int64_t cost, std::int64_t loneliness,
               const std::vector<std::int64_t>& added) {
    const std::size_t missing = wanted_ - chosen_.size();
    if (missing == 0) {
      consider(cost, loneliness);
      return;
    }
    if (found_ && (!budget_->spend(4) || cost + least_more(next, missing, added) > best_.link_cost))
      return;
    for (std::size_t i = next; i + missing <= units_.size(); ++i) {
      if (i > next && units_[i]->site == units_[i - 1]->site) continue;
      std::vector<std::int64_t> then = added;
      std::ranges::transform(then, costs_[i], then.begin(), std::plus());
      chosen_.push_back(units_[i]);
      descend(i + 1, cost + added[i], loneliness + cheapest_[i].back(), then);
      chosen_.pop_back();
    }
  }

  [[nodiscard]] std::int64_t least_more(std::size_t next, std::size_t missing,
                                        const std::vector<std::int64_t>& added) const {
    std::vector<std::int64_t> doubled;
    doubled.reserve(units_.size() - next);
    for (std::size_t i = next; i < units_.size(); ++i)
      doubled.push_back((2 * added[i]) + cheapest_[i][missing - 1]);
    const auto end = doubled.begin() + static_cast<std::ptrdiff_t>(missing);
    std::nth_element(doubled.begin(), end - 1, doubled.end());
    return std::accumulate(doubled.begin(), end, std::int64_t{0}) / 2;
  }

  void consider(std::int64_t cost, std::int64_t loneliness) {
    if (found_ && cost > best_.link_cost) return;
    DeviceChoice choice{.units = chosen_, .link_cost = cost};
    if (const auto& drawbacks = wants_->front().drawbacks; !drawbacks.empty()) {
      for (const Machine::Unit* unit : chosen_) choice.pairing_cost += drawbacks.at(unit);
    }
    const Tally leaders = tally(chosen_);
    for (auto want = wants_->begin() + 1; want != wants_->end(); ++want) {
      choice.pairing_cost += Follower(*machine_, leaders, *want).add_to(choice.units);
      budget_->spend(static_cast<std::int64_t>(8 + (want->count * leaders.size())));
    }
    // Taking the units that are farthest from the others leaves the best-linked ones.
    if (found_ && std::tuple(cost, choice.pairing_cost, -loneliness) >=
                      std::tuple(best_.link_cost, best_.pairing_cost, -loneliness_))
      return;
    best_ = std::move(choice);
    loneliness_ = loneliness;
    found_ = true;
  }

  const Machine* machine_;
  const std::vector<DeviceWant>* wants_;
  Budget* budget_;
  std::size_t wanted_;
  Units units_;
  std::vector<std::vector<std::int64_t>> costs_;
  // By unit: the sums of its 0, 1, 2, ... lowest costs to others.
  std::vector<std::vector<std::int64_t>> cheapest_;
  Units chosen_;
  bool found_ = false;
  DeviceChoice best_;
  std::int64_t loneliness_ = 0;
};

}  // namespace

std::int64_t link_cost(const Machine& machine, const Machine::Unit& a, const Machine::Unit& b) {
  constexpr std::int64_t kFastest = 100'000;  // GB/s: above any link.
  constexpr std::int64_t kWeight = 1 << 20U;  // Above the PCIe costs of all pairs together.
  const bool one_gpu =
      a.hardware != nullptr && a.hardware == b.hardware && a.hardware->kind == DeviceKind::kGpu;
  const std::int64_t lacking =
      one_gpu ? 2 * kFastest : kFastest - machine.link_speed[a.site][b.site];
  return (lacking * kWeight) + machine.pcie_distance[a.site][b.site];
}

DeviceChoice choose_devices(const Machine& machine, const std::vector<DeviceWant>& wants,
                            Budget& budget) {
  return wants.empty() ? DeviceChoice() : LeaderSearch(machine, wants, budget).run();
}

}  // namespace berth::qrm
