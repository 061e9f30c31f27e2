#include "base/text.h"
#include "tests/bench/report.h"
#include "tests/simulation/simulation.h"

namespace berth::test {
namespace {

void run_simulations(std::optional<unsigned> only) {
  for (unsigned seed = only.value_or(0); seed <= only.value_or(3); ++seed) {
    const SimulationOutcome outcome = simulate(seed, 100'000);
    fmt::print(
        "seed {}: 100,000 pod events, {} steps, {} faults, {} crashes, {} audits; trace {:016x}\n",
        seed, outcome.steps, outcome.faults, outcome.crashes, outcome.audits, outcome.trace);
    std::fflush(stdout);
  }
}

int run_part(const std::string& part, std::optional<unsigned> number) {
  if (part == "soak") return soak(std::chrono::minutes(number.value_or(60))) ? 0 : 1;
  if (part == "simulation") {
    run_simulations(number);
    return 0;
  }
  const std::chrono::seconds length(number.value_or(60));
  const std::vector<std::pair<std::string, std::function<void()>>> parts = {
      {"steady", [&] { measure_steady_state(length); }},
      {"everything", [&] { measure_everything(length); }},
      {"new-pod", measure_new_pod},
      {"dra", [&] { measure_dra(length); }},
      {"noise", [&] { measure_noise(length); }},
      {"serving", measure_serving},
      {"load", measure_load},
      {"scaling", measure_scaling},
      {"reactions", measure_reactions},
      {"enforcement", measure_enforcement},
      {"plans", measure_plans},
      {"fleet", measure_fleet},
      {"policies", measure_policies}};
  bool known = false;
  for (const auto& [name, measure] : parts) {
    if (!part.empty() && part != name) continue;
    known = true;
    measure();
  }
  if (!known) throw std::runtime_error("no part '" + part + "'; ./dev help lists them");
  return 0;
}

}  // namespace
}  // namespace berth::test

// usage: berth-bench [PART] [NUMBER]
int main(int argc, char** argv) {
  std::string part;
  std::optional<unsigned> number;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    if (const auto parsed = berth::parse_number<unsigned>(word))
      number = parsed;
    else
      part = word;
  }
  int status = 2;
  try {
    status = berth::test::run_part(part, number);
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
  }
  std::fflush(stdout);
  std::_Exit(status);  // gRPC's threads are still running.
}
