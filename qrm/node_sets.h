#pragma once

// The kubelet lists every set of nodes that could serve a request. Here such a list is described
// by what its sets must add up to, and searched without being written out.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "qrm/machine.h"

namespace berth::qrm {

// Bounds the work of placing one container. A step is one look at one set, some tens of
// nanoseconds.
class Budget {
 public:
  static constexpr std::int64_t kSteps = 60'000;

  // False once it is used up.
  bool spend(std::int64_t steps = 1) { return (left_ -= steps) >= 0; }
  [[nodiscard]] bool exhausted() const { return left_ < 0; }

 private:
  std::int64_t left_ = kSteps;
};

// An amount that a set of nodes must supply.
struct Need {
  std::string resource;
  std::uint64_t amount = 0;
  std::vector<std::uint64_t> by_node = std::vector<std::uint64_t>(kMaxNodes);
  std::map<Mask, std::uint64_t> shared;  // Counted once, if the set has any of the nodes.

  void add(Mask nodes, std::uint64_t more);
  [[nodiscard]] std::uint64_t supply(Mask set) const;
};

// A family of NUMA node sets, described without listing them: the non-empty sets that include
// `required`, lie within `domain` and meet every need.
struct Family {
  Mask domain = 0;
  Mask required = 0;
  std::vector<Need> needs;

  static Family only(Mask set) { return {.domain = set, .required = set}; }
  [[nodiscard]] bool contains(Mask set) const;
  [[nodiscard]] bool empty() const { return !contains(domain); }
  // The sets that are in both.
  [[nodiscard]] Family operator&(const Family& other) const;
  // A set from which no node can be dropped. It costs no search, and may not be the smallest.
  [[nodiscard]] Mask some_small_set() const;
};

// Prunes the search. It is asked about a partial set, to which `missing` more nodes, maybe none,
// are to be added from `open`. False skips every set that would follow from it.
using Promising = std::function<bool(Mask chosen, Mask open, int missing)>;

// Calls `visit` with the family's sets of one size, in rising order, until it returns false or the
// budget is used up.
void for_each_set(const Family& family, int size, Budget& budget, const Promising& promising,
                  const std::function<bool(Mask)>& visit);

// The first such set; with `nearest_on`, the first of those whose nodes are nearest together.
std::optional<Mask> best_set(const Family& family, int size, Budget& budget,
                             const Machine* nearest_on = nullptr, const Promising& promising = {});

// The first of the smallest sets. Past the budget it is some small set.
std::optional<Mask> narrowest_set(const Family& family, Budget& budget);

// Tells how low Machine::total_distance() can be for the sets that follow from a partial one.
class DistanceBound {
 public:
  DistanceBound(const Machine& machine, Mask domain);
  [[nodiscard]] std::int64_t operator()(Mask chosen, Mask open, int missing) const;

 private:
  const Machine* machine_;
  // By node: the sums of its distances to its 0, 1, 2, ... nearest others.
  std::vector<std::vector<std::int64_t>> nearest_;
};

}  // namespace berth::qrm
