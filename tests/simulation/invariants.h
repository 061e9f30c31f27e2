#pragma once

#include "agent/allocate/ledger.h"
#include "agent/reconcile/node_state.h"
#include "tests/simulation/world.h"

namespace berth::test {

struct CpuTally {
  int held = 0;
  int published = 0;  // As available.
};

// What must hold of an agent on a simulated node. Each check throws if it does not.
class Invariants {
 public:
  explicit Invariants(const World& world) : world_(&world) {}

  // These two hold at each step, whatever the sources do.
  void check_view(const std::shared_ptr<const NodeView>& view, bool after_lies);
  void check_placements(const allocate::Ledger& ledger);
  // This holds once they have been healthy for long enough.
  [[nodiscard]] CpuTally check_against_truth(const NodeState& node) const;

  void agent_restarted(bool with_ledger);
  // Nothing is pinned after a release, and what is placed after that may be anywhere.
  void check_released();
  [[nodiscard]] std::uint64_t trace() const { return trace_; }

 private:
  void check_pod(const TruePod& pod, const NodeView& view) const;

  const World* world_;
  std::shared_ptr<const NodeView> last_;
  std::multimap<std::string, PodView> watched_;  // As a watcher has them, from the changes alone.
  std::optional<std::uint64_t> ledger_version_;
  std::map<std::string, CpuSet> given_;  // By container id.
  std::uint64_t trace_ = 0;
};

}  // namespace berth::test
