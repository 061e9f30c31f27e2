#include "tests/simulation/simulation.h"

#include <doctest/doctest.h>

namespace berth::test {
namespace {

TEST_CASE("the invariants hold through churn, faults and crashes") {
  for (unsigned seed = 0; seed < 4; ++seed) {
    const SimulationOutcome outcome = simulate(seed, 1000);
    CHECK(outcome.faults > 0);
    CHECK(outcome.audits == 4);
    CHECK(outcome.held_cpus > 0);
    CHECK(outcome.published_cpus > 0);
  }
}

TEST_CASE("a simulation is replayed from its seed") {
  const std::uint64_t trace = simulate(5, 200).trace;
  CHECK(simulate(5, 200).trace == trace);
  CHECK(simulate(9, 200).trace != trace);
}

}  // namespace
}  // namespace berth::test
