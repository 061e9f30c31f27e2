#include "tests/simulation/simulation.h"

#include <doctest/doctest.h>

#include "tests/support/agent.h"

namespace berth::test {
namespace {

TEST_CASE("the invariants hold through churn, faults and crashes") {
  constexpr int kEvents = kSanitized ? 250 : 1000;
  int published_cpus = 0;  // A node may be full at each of one seed's audits.
  int pinned_at_creation = 0;
  for (const unsigned seed : {0, 1, 2, 3, 5}) {
    const SimulationOutcome outcome = simulate(seed, kEvents);
    CHECK(outcome.faults > 0);
    CHECK(outcome.audits == kEvents / 250);
    CHECK(outcome.held_cpus > 0);
    published_cpus += outcome.published_cpus;
    if (seed == 0) continue;  // The kubelet pins.
    // The share varies too much between seeds in a sanitizer's short run.
    CHECK(outcome.pinned_at_creation > (kSanitized ? 0 : kEvents / 5));
    pinned_at_creation += outcome.pinned_at_creation;
    CHECK(outcome.released > 0);
  }
  CHECK(published_cpus > 0);
  CHECK(pinned_at_creation > 4 * kEvents / 5);
}

TEST_CASE("a simulation is replayed from its seed") {
  const std::uint64_t trace = simulate(5, 200).trace;
  CHECK(simulate(5, 200).trace == trace);
  CHECK(simulate(9, 200).trace != trace);
}

}  // namespace
}  // namespace berth::test
