#include <algorithm>

#include "qrm/hints/merge.h"

namespace berth::qrm {
namespace {

// Tries each way of taking one of each proposal's Hints that can prefer a set of `size` nodes.
struct PreferredSearch {
  void combine(std::size_t next, const Family& so_far, int sockets) {
    if (next == proposals->size()) {
      consider(so_far, sockets);
      return;
    }
    for (const Hints& hints : (*proposals)[next].hints) {
      if (!admission->budget.spend()) return;
      const bool by_size = hints.preferred_size == size;
      if (!by_size && hints.preferred_sockets == 0) continue;
      const Mask domain = so_far.domain & hints.sets.domain;
      if (count(domain) < size || !within(so_far.required | hints.sets.required, domain)) continue;
      combine(next + 1, so_far & hints.sets, by_size ? sockets : hints.preferred_sockets);
    }
  }

  void consider(const Family& family, int sockets) {
    const Machine& machine = admission->machine;
    const Promising spans_sockets = [&](Mask chosen, Mask, int missing) {
      return missing > 0 ? machine.count_sockets(chosen) <= sockets
                         : machine.count_sockets(chosen) == sockets;
    };
    const auto set = best_set(family, size, admission->budget, prefer_closest ? &machine : nullptr,
                              sockets > 0 ? spans_sockets : Promising());
    const auto rank = [&](Mask mask) {
      return std::pair(prefer_closest ? machine.total_distance(mask) : 0, mask);
    };
    if (set && (!best || rank(*set) < rank(*best))) best = set;
  }

  const std::vector<Proposal>* proposals = nullptr;
  Admission* admission = nullptr;
  bool prefer_closest = false;
  int size = 0;
  std::optional<Mask> best;
};

}  // namespace

std::optional<Mask> merge_preferred(const std::vector<Proposal>& proposals, int widest,
                                    bool prefer_closest, Admission& admission) {
  PreferredSearch search{
      .proposals = &proposals, .admission = &admission, .prefer_closest = prefer_closest};
  const Mask all = admission.machine.all_nodes;
  for (search.size = 1; !search.best && search.size <= std::min(widest, count(all));
       ++search.size) {
    search.combine(0, {.domain = all}, 0);
  }
  return search.best;
}

}  // namespace berth::qrm
