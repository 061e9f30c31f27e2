#pragma once

#include <cstdint>

namespace berth::test {

struct SimulationOutcome {
  int steps = 0;
  int faults = 0;
  int crashes = 0;
  int audits = 0;
  // Summed over the audits: an agent that gave out or offered nothing would break no invariant.
  int held_cpus = 0;
  int published_cpus = 0;
  int pinned_at_creation = 0;
  int released = 0;
  std::uint64_t trace = 0;  // A hash of all that was served.
};

// Runs the Reconciler, the Allocator, the actuators and what is served from them through pod
// events, with no thread and no real clock, so that a seed always gives the same run. By the seed's
// remainder of 4, the kubelet pins, or Berth enforces closest, pools or static. Throws on a broken
// invariant.
SimulationOutcome simulate(unsigned seed, int events);

}  // namespace berth::test
