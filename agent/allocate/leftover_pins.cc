#include "agent/allocate/leftover_pins.h"

namespace berth::allocate {

void LeftoverPins::keep(std::vector<Placement> placements) {
  *this = {};
  is_known_ = true;
  placements_ = std::move(placements);
}

void LeftoverPins::take(Context& context, const StateDirSynced& state_dir) {
  // The pins are then those of another agent, which is enforcing them.
  if (!state_dir.lock.ok()) keep({});
  if (!state_dir.ledger) return;
  status_ = state_dir.ledger->status();
  if (!status_.ok()) {
    is_known_ = true;
    return;
  }
  if ((*state_dir.ledger)->placements.empty()) {
    keep({});
    return;
  }
  if (inspection_ != 0) return;
  saved_ = (*state_dir.ledger)->placements;
  inspection_ = context.new_ticket();
  InspectNode request{.ticket = inspection_, .topology = context.view().topology};
  for (const Placement& placed : saved_) request.cgroups_to_find.push_back(placed.cgroup);
  context.emit(std::move(request));
}

bool LeftoverPins::take(const NodeInspected& inspected) {
  if (inspected.ticket != inspection_) return false;
  std::erase_if(saved_, [&](const Placement& placed) {
    return inspected.missing_cgroups.contains(placed.cgroup);
  });
  keep(std::move(saved_));
  return true;
}

}  // namespace berth::allocate
