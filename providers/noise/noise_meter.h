#pragma once

#include <stop_token>

#include "providers/noise/attribution.h"
#include "providers/noise/interrupt_rates.h"
#include "providers/noise/suspects.h"

namespace berth {

// Measures what disturbs exclusive CPUs. What is cheap is read each time, and the rest only for a
// container that has lost time or takes many interrupts. Keep its thread off the CPUs that it
// measures.
class NoiseMeter {
 public:
  explicit NoiseMeter(const HostRoot& root) : root_(root), suspects_(root), interrupts_(root) {}

  // For an agent: the time since the last call. It keeps its cost within a budget, so it names an
  // intruder one call later, or on a crowded node several.
  NoiseReading read(const NoiseQuestion& question, const std::stop_token& stop);
  // For a command: it blocks for that long, and spares no effort.
  NoiseReading measure_for(const NoiseQuestion& question, Duration length,
                           const std::stop_token& stop = {});

 private:
  [[nodiscard]] NoiseSample sample(const NoiseQuestion& question, std::size_t thread_budget) const;
  // Waits `cost_factor` times as long as the last search took before it makes another.
  void search_if_due(const NoiseQuestion& question, const std::set<std::string>& disturbed,
                     int cost_factor);
  NoiseReading compare_with(const NoiseSample& end, const NoiseQuestion& question);
  void add_interrupts(const NoiseTarget& target, const std::vector<NoisyInterrupt>& all,
                      ContainerNoise& noise) const;

  HostRoot root_;
  std::optional<CgroupTree> tree_;
  std::optional<NoiseSample> begin_;
  NoiseReading last_;
  std::set<std::string> disturbed_;  // The targets that lost time in the last interval.
  std::set<std::string> watched_;  // Those that may have. Their threads are read whatever it costs.
  Suspects suspects_;
  TimePoint searched_at_;
  Duration search_took_{};
  InterruptRates interrupts_;
};

}  // namespace berth
