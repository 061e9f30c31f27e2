#include "tests/simulation/simulation.h"

#include <doctest/doctest.h>

#include "tests/support/agent.h"

namespace berth::test {
namespace {

TEST_CASE("the invariants hold through churn, faults and crashes") {
  constexpr int kEvents = kSanitized ? 250 : 1000;
  for (unsigned seed = 0; seed < 4; ++seed) {
    const SimulationOutcome outcome = simulate(seed, kEvents);
    CHECK(outcome.faults > 0);
    CHECK(outcome.audits == kEvents / 250);
    CHECK(outcome.held_cpus > 0);
    CHECK(outcome.published_cpus > 0);
    if (seed == 0) continue;  // The kubelet pins.
    CHECK(outcome.pinned_at_creation > kEvents / 5);
    CHECK(outcome.released > 0);
  }
}

TEST_CASE("a simulation is replayed from its seed") {
  const std::uint64_t trace = simulate(5, 200).trace;
  CHECK(simulate(5, 200).trace == trace);
  CHECK(simulate(9, 200).trace != trace);
}

}  // namespace
}  // namespace berth::test
