#pragma once

#include <vector>

#include "qrm/machine.h"

namespace berth::qrm {

// The CPUs that can be given out, core by core. Without SMT sharing, those are the cores whose
// online threads are all free, however many that is.
class FreeCores {
 public:
  FreeCores(const Machine& machine, const CpuSet& free, bool smt_sharing);

  [[nodiscard]] int threads_on(int node) const { return by_node_[node]; }
  // The fewest of the node's L3 groups that hold `wanted` threads. It must have enough.
  [[nodiscard]] int fewest_l3(int node, int wanted) const;
  // Takes cores with `wanted` threads or just over: from the fewest L3 groups, and of those, the
  // ones with the least to spare.
  std::vector<CpuSet> take(int node, int wanted);

 private:
  // The part of an L3 group that is on one node; without L3, the whole node.
  struct Block {
    int threads = 0;
    std::vector<CpuSet> cores;  // Widest first: on a hybrid CPU those are the fast ones.
  };

  std::vector<std::vector<Block>> blocks_;  // By node, smallest first.
  std::vector<int> by_node_;
};

}  // namespace berth::qrm
