#pragma once

#include "base/units.h"
#include "model/desired.h"

namespace berth {

// Changes one kind of thing on the node, and decides nothing. A dry run is diff() alone; enforcing
// and repairing are diff() and apply(), over and over; a release is undo().
class Actuator {
 public:
  virtual ~Actuator() = default;

  // Reads what is in force, reports it, and notes the changes that would make it as desired. With
  // `is_calm`, all was in force last time, and the kernel source has seen no cpuset change since.
  // It may then leave out what that source watches.
  virtual void diff(const Desired& desired, bool is_calm, TimePoint now, Outcomes& outcomes) = 0;
  // Starts changes that are noted, without waiting for them. Call it again when one has finished.
  virtual void apply(TimePoint now) = 0;
  // As diff() and then apply(), but towards what there was before Berth changed it.
  virtual void undo(const Desired& desired, TimePoint now, Outcomes& outcomes) = 0;

  // When to call each again, if nothing else happens before.
  [[nodiscard]] virtual TimePoint next_diff() const = 0;
  [[nodiscard]] virtual TimePoint next_apply() const = 0;
};

}  // namespace berth
