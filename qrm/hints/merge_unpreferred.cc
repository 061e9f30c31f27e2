// A set is the intersection of one hint from each list if all the lists can have it, and each node
// outside it can be left out by some list. So the search is for the nodes to leave out: each list
// has some slack, and the nodes are dealt among the lists like items among knapsacks.
//
// Say that the CPUs are free only on node 0, and the GPU only on node 1. {0} is such a set: the CPU
// list leaves out node 1, while the GPU list has both. So is {1}, and the lower mask wins.

#include <algorithm>
#include <array>
#include <cmath>

#include "qrm/hints/merge.h"

namespace berth::qrm {
namespace {

// Given one Family from each hint list, assigns each node that is to be left out to a list that can
// do without it.
class Dealer {
 public:
  Dealer(std::vector<const Family*> lists, Mask common, Budget& budget)
      : lists_(std::move(lists)), common_(common), budget_(&budget) {
    for (const Family* list : lists_) kept_.push_back(list->domain);
    for (const int node : Bits{common}) {
      std::vector<std::pair<double, std::size_t>>& takers = takers_.at(node);
      for (std::size_t i = 0; i < lists_.size(); ++i) {
        if (lists_[i]->contains(kept_[i] & ~bit(node)))
          takers.emplace_back(slack_used(*lists_[i], node), i);
      }
      std::ranges::sort(takers);
      if (!takers.empty()) order_.push_back(node);
    }
    std::ranges::stable_sort(order_, std::greater(), [&](int node) { return least_cost(node); });
  }

  // Holds every intersection, and few other sets.
  [[nodiscard]] Family candidates() const {
    constexpr double kScale = 1e6;
    Family family{.domain = common_, .required = common_};
    Need kept;
    for (const int node : order_) {
      family.required &= ~bit(node);
      kept.amount += kept.by_node[node] = static_cast<std::uint64_t>(least_cost(node) * kScale);
    }
    // The nodes that are left out cannot use more than all the slack of all lists.
    kept.amount -= std::min(kept.amount, lists_.size() * static_cast<std::uint64_t>(kScale + 1));
    family.needs.push_back(std::move(kept));
    return family;
  }

  [[nodiscard]] bool can_leave_out(Mask nodes) {
    if (within(nodes, last_dealt_)) return true;
    double cost = 0;
    for (const int node : Bits{nodes}) cost += least_cost(node);
    if (!deal(nodes, 0, static_cast<double>(lists_.size()) - cost)) return false;
    last_dealt_ = nodes;
    return true;
  }

  // For when the budget is used up: leaves out the nodes that it easily can, highest first.
  [[nodiscard]] Mask settle_for(int size) const {
    std::vector<Mask> kept = kept_;
    Mask set = common_;
    for (int node = kMaxNodes - 1; node >= 0 && count(set) > size; --node) {
      for (const auto& [cost, list] : takers_.at(node)) {
        if (!has(set, node) || !lists_[list]->contains(kept[list] & ~bit(node))) continue;
        kept[list] &= ~bit(node);
        set &= ~bit(node);
      }
    }
    return set;
  }

 private:
  // The mean share of its needs' slack. Those of the nodes that a list leaves out add up to 1 at
  // most.
  static double slack_used(const Family& list, int node) {
    double sum = 0;
    for (const Need& need : list.needs) {
      const std::uint64_t slack = need.supply(list.domain) - need.amount;
      if (slack > 0) sum += static_cast<double>(need.by_node[node]) / static_cast<double>(slack);
    }
    return list.needs.empty() ? 0 : sum / static_cast<double>(list.needs.size());
  }

  [[nodiscard]] double least_cost(int node) const { return takers_.at(node).front().first; }

  // `spare` is the slack that would be left if each node still went to its cheapest list.
  bool deal(Mask nodes, std::size_t next, double spare) {
    constexpr double kRounding = 1e-9;
    if (nodes == 0) return true;
    while (!has(nodes, order_[next])) ++next;
    const int node = order_[next];
    for (const auto& [cost, list] : takers_.at(node)) {
      const double left = spare - (cost - least_cost(node));
      if (left < -kRounding || !budget_->spend()) return false;
      if (!lists_[list]->contains(kept_[list] & ~bit(node)) || mirrors_earlier(list)) continue;
      kept_[list] &= ~bit(node);
      const bool dealt = deal(nodes & ~bit(node), next + 1, left);
      kept_[list] |= bit(node);
      if (dealt) return true;
    }
    return false;
  }

  [[nodiscard]] bool mirrors_earlier(std::size_t list) const {
    return list > 0 && lists_[list] == lists_[list - 1] && kept_[list] == kept_[list - 1];
  }

  std::vector<const Family*> lists_;
  Mask common_;
  Budget* budget_;
  std::vector<Mask> kept_;
  // By node: the lists that could leave it out, cheapest first.
  std::array<std::vector<std::pair<double, std::size_t>>, kMaxNodes> takers_;
  std::vector<int> order_;  // The nodes that some list could leave out, dearest first.
  Mask last_dealt_ = 0;
};

class UnpreferredSearch {
 public:
  UnpreferredSearch(const std::vector<Proposal>& proposals, bool prefer_closest,
                    Admission& admission)
      : admission_(&admission), prefer_closest_(prefer_closest) {
    for (const Proposal& proposal : proposals) {
      std::vector<const Family*> list;
      int narrowest = kMaxNodes;
      for (const Hints& hints : proposal.hints) {
        const auto set = narrowest_set(hints.sets, admission.budget);
        if (!set) continue;
        list.push_back(&hints.sets);
        narrowest = std::min(narrowest, count(*set));
      }
      // A list with no sets stands for "any nodes".
      if (list.empty()) continue;
      target_ = std::max(target_, narrowest);
      lists_.insert(lists_.end(), proposal.copies, list);
    }
  }

  Mask run() {
    if (!lists_.empty()) combine(admission_->machine.all_nodes);
    return best_.value_or(admission_->machine.all_nodes);
  }

 private:
  // The target size is best, then the smaller ones from the largest, then the larger ones.
  [[nodiscard]] int size_rank(int size) const { return size <= target_ ? target_ - size : size; }

  [[nodiscard]] auto rank(Mask set) const {
    return std::tuple(size_rank(count(set)),
                      prefer_closest_ ? admission_->machine.total_distance(set) : 0, set);
  }

  void combine(Mask common) {
    if (picks_.size() == lists_.size()) {
      search(common);
      return;
    }
    for (const Family* family : lists_[picks_.size()]) {
      if ((common & family->domain) == 0 || (!admission_->budget.spend() && best_)) continue;
      picks_.push_back(family);
      combine(common & family->domain);
      picks_.pop_back();
    }
  }

  // If a set is an intersection, so are its supersets within `common`: sizes only need to rise.
  void search(Mask common) {
    int size = std::min(target_, count(common));
    if (best_ && size_rank(size) > size_rank(count(*best_))) return;
    Dealer dealer(picks_, common, admission_->budget);
    const Family candidates = dealer.candidates();
    const Promising dealable = [&](Mask chosen, Mask open, int) {
      return dealer.can_leave_out(common & ~chosen & ~open);
    };
    Mask found = dealer.settle_for(size);
    for (const int enough = count(found); size <= enough; ++size) {
      const auto set = best_set(candidates, size, admission_->budget,
                                prefer_closest_ ? &admission_->machine : nullptr, dealable);
      if (!set) continue;
      found = std::min(found, *set, [&](Mask a, Mask b) { return rank(a) < rank(b); });
      break;
    }
    if (!best_ || rank(found) < rank(*best_)) best_ = found;
  }

  Admission* admission_;
  bool prefer_closest_;
  std::vector<std::vector<const Family*>> lists_;
  int target_ = 0;  // The most nodes that any one list needs.
  std::vector<const Family*> picks_;
  std::optional<Mask> best_;
};

}  // namespace

Mask merge_unpreferred(const std::vector<Proposal>& proposals, bool prefer_closest,
                       Admission& admission) {
  return UnpreferredSearch(proposals, prefer_closest, admission).run();
}

}  // namespace berth::qrm
