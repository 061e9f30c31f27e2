// CPUs and memory get one set, which at least one of them prefers. Each other resource gets a set
// of its own, and all sets must nest. The most preferred hints among the others win, then the
// narrowest widest set, then the narrowest and lowest set for CPUs and memory.

#include <algorithm>

#include "qrm/hints/merge.h"

namespace berth::qrm {
namespace {

class NumericSearch {
 public:
  NumericSearch(const std::vector<Proposal>& proposals, Admission& admission)
      : admission_(&admission) {
    for (const Proposal& proposal : proposals) {
      const bool aligned =
          proposal.resource == kCpuResource || proposal.resource == kMemoryResource;
      (aligned ? aligned_ : others_).push_back(&proposal);
    }
  }

  std::optional<Affinities> run() {
    if (aligned_.empty()) {
      nest(0, 0);
      return best_;
    }
    for (int size = 1; size <= count(admission_->machine.all_nodes); ++size)
      align(0, {.domain = admission_->machine.all_nodes}, size);
    return best_;
  }

 private:
  void align(std::size_t next, const Family& so_far, int size) {
    if (next < aligned_.size()) {
      for (const Hints& hints : aligned_[next]->hints) {
        if (count(so_far.domain & hints.sets.domain) < size) continue;
        picks_.push_back(&hints);
        align(next + 1, so_far & hints.sets, size);
        picks_.pop_back();
      }
      return;
    }
    const auto may_prefer = [&](const Hints* hints) {
      return hints->preferred_size == size || hints->preferred_sockets > 0;
    };
    if (std::ranges::none_of(picks_, may_prefer)) return;
    for_each_set(so_far, size, admission_->budget, {}, [&](Mask set) {
      if (std::ranges::any_of(picks_, [&](const Hints* hints) {
            return hints->prefers(admission_->machine, set);
          })) {
        current_.common = {.nodes = set, .preferred = true};
        chain_ = {set};
        nest(0, 0);
      }
      return can_win(0, size);
    });
  }

  [[nodiscard]] bool can_win(int unpreferred, int widest) const {
    return !best_ || std::pair(unpreferred, widest) < score_;
  }

  [[nodiscard]] int widest() const { return chain_.empty() ? 0 : count(chain_.back()); }

  void nest(std::size_t next, int unpreferred) {
    if (!can_win(unpreferred, widest())) return;
    if (next == others_.size()) {
      best_ = current_;

      score_ = {unpreferred, widest()};
      return;
    }
    for (int size = 1; size <= count(admission_->machine.all_nodes); ++size) {
      for (const Hints& hints : others_[next]->hints)
        try_size(next, unpreferred + (hints.preferred_size == size ? 0 : 1), hints, size);
    }
  }

  // A set of this size has one place in the chain, between a subset and a superset.
  void try_size(std::size_t next, int unpreferred, const Hints& hints, int size) {
    const int width = std::max(size, widest());
    if (!can_win(unpreferred, width) || !admission_->budget.spend()) return;
    const auto place = std::ranges::upper_bound(chain_, size, {}, count) - chain_.begin();
    const Family between{
        .domain = place < std::ssize(chain_) ? chain_[place] : admission_->machine.all_nodes,
        .required = place > 0 ? chain_[place - 1] : 0};
    for_each_set(hints.sets & between, size, admission_->budget, {}, [&](Mask set) {
      current_.own[others_[next]->resource] = {.nodes = set,
                                               .preferred = hints.preferred_size == size};
      chain_.insert(chain_.begin() + place, set);
      nest(next + 1, unpreferred);
      chain_.erase(chain_.begin() + place);
      return can_win(unpreferred, width);
    });
  }

  Admission* admission_;
  std::vector<const Proposal*> aligned_;
  std::vector<const Proposal*> others_;
  std::vector<const Hints*> picks_;
  std::vector<Mask> chain_;  // Each set lies within the next.
  Affinities current_;
  std::optional<Affinities> best_;
  std::pair<int, int> score_;
};

}  // namespace

std::optional<Affinities> merge_numeric(const std::vector<Proposal>& proposals,
                                        Admission& admission) {
  return NumericSearch(proposals, admission).run();
}

}  // namespace berth::qrm
