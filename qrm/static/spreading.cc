#include <algorithm>
#include <cmath>
#include <numeric>

#include "qrm/static/packing.h"

namespace berth::qrm {
namespace {

using Amounts = std::vector<int>;  // By place in the packing order.

double deviation(const Amounts& amounts) {
  const auto rounded = [](double value) { return std::round(value * 1000) / 1000; };
  const auto size = static_cast<double>(amounts.size());
  const double mean = rounded(std::accumulate(amounts.begin(), amounts.end(), 0.0) / size);
  double sum = 0;
  for (const int amount : amounts) sum += (amount - mean) * (amount - mean);
  return rounded(std::sqrt(sum / size));
}

// Visits each choice of `missing` members of `from` in lexicographic order, until `visit` returns
// false.
template <typename Visit>
bool for_each_choice(Mask from, int missing, Mask chosen, const Visit& visit) {
  if (missing == 0) return visit(chosen);
  for (; count(from) >= missing; from &= from - 1) {
    if (!for_each_choice(from & (from - 1), missing - 1, chosen | bit(lowest(from)), visit))
      return false;
  }
  return true;
}

// Finds the nodes, and those of them that take the remainder, which leave the free CPUs most even.
class Spreader {
 public:
  Spreader(Amounts free, int wanted, int step, Budget& budget)
      : free_(std::move(free)), wanted_(wanted), step_(step), budget_(&budget) {}

  // What is left on each node. Nothing if no `nodes` of them will do.
  std::optional<Amounts> over(int nodes) {
    share_ = wanted_ / nodes / step_ * step_;
    const Mask able = having(free_, share_, ~Mask{0});
    if (count(able) < nodes) return std::nullopt;
    for_each_choice(able, nodes, 0, [&](Mask chosen) { return try_nodes(chosen); });
    // The emptiest nodes leave the best balance; the search only tells which of equals comes first.
    if (budget_->exhausted()) {
      Mask emptiest = 0;
      while (count(emptiest) < nodes) {
        int next = lowest(able & ~emptiest);
        for (const int node : Bits{able & ~emptiest})
          next = free_[node] > free_[next] ? node : next;
        emptiest |= bit(next);
      }
      try_nodes(emptiest);
    }
    return best_;
  }

 private:
  static Mask having(const Amounts& amounts, int least, Mask among) {
    Mask found = 0;
    for (int node = 0; node < std::ssize(amounts); ++node)
      found |= amounts[node] >= least ? bit(node) : 0;
    return found & among;
  }

  bool try_nodes(Mask chosen) {
    int whole = 0;
    for (const int node : Bits{chosen}) whole += free_[node] / step_ * step_;
    if (whole < wanted_) return budget_->spend();
    Amounts left = free_;
    for (const int node : Bits{chosen}) left[node] -= share_;
    const int remainder = wanted_ - (share_ * count(chosen));
    if (remainder == 0) return deal(left, 0, 0);
    const Mask takers = having(left, step_, chosen);
    for (int size = count(takers); size > 0; --size) {
      if (!for_each_choice(takers, size, 0, [&](Mask some) { return deal(left, some, remainder); }))
        return false;
    }
    return true;
  }

  bool deal(Amounts left, Mask takers, int remainder) {
    while (remainder > 0 && (takers = having(left, step_, takers)) != 0) {
      for (const int node : Bits{takers}) {
        const int part = std::min(remainder, step_);
        left[node] -= part;
        remainder -= part;
      }
    }
    const double balance = deviation(left);
    if (remainder == 0 && (!best_ || balance < best_balance_)) {
      best_ = std::move(left);
      best_balance_ = balance;
    }
    return budget_->spend(1 + (std::ssize(free_) / 8)) && (!best_ || best_balance_ > 0);
  }

  Amounts free_;
  int wanted_;
  int step_;
  Budget* budget_;
  int share_ = 0;
  std::optional<Amounts> best_;
  double best_balance_ = 0;
};

}  // namespace

CpuSet spread_cpus(const Machine& machine, const CpuSet& available, int wanted,
                   const CpuOptions& options, Budget& budget) {
  const int step = options.full_pcpus_only ? machine.threads_per_core() : 1;
  if (wanted == 0 || wanted % step != 0) return pack_cpus(machine, available, wanted, options);
  const std::vector<int> order = packing_order(machine, available);
  Amounts free;
  for (const int node : order) free.push_back((available & machine.nodes[node].cpus).size());

  const auto divide_up = [](int a, int b) { return (a + b - 1) / b; };
  const int steps_per_node =
      divide_up(divide_up(machine.cpus.size(), step), count(machine.cpu_nodes));
  Spreader spreader(free, wanted, step, budget);
  for (int nodes = divide_up(wanted / step, steps_per_node);
       nodes <= std::min(wanted / step, static_cast<int>(order.size())); ++nodes) {
    const std::optional<Amounts> left = spreader.over(nodes);
    if (!left) continue;
    const int share = wanted / nodes / step * step;
    CpuSet taken;
    for (std::size_t i = 0; i < order.size(); ++i) {
      // The share is packed at once, and the remainder a step at a time.
      for (int due = free[i] - (*left)[i], part = share; due > 0; due -= part, part = step)
        taken |=
            pack_cpus(machine, (available & machine.nodes[order[i]].cpus) - taken, part, options);
    }
    return taken;
  }
  return pack_cpus(machine, available, wanted, options);
}

}  // namespace berth::qrm
