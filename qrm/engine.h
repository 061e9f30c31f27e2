#pragma once

#include <memory>
#include <string>
#include <vector>

#include "qrm/external.h"
#include "qrm/section.h"

namespace berth::qrm {

// The result of admitting one pod.
struct Decision {
  bool admitted = false;
  std::vector<Allocation> allocations;  // Of an admitted pod: one for each container.
  std::string reason;                   // Set if the pod was refused.
  std::string refused_container;        // Empty if it was the pod as a whole.
  bool must_place = false;              // What the refused container's rule says.
  std::string explanation;
  std::vector<std::string> notes;  // The sentences that end the explanation.
  bool proven = true;   // False if a search hit the work limit, so that a better answer may exist.
  bool certain = true;  // False if the result depends on chance or on a plugin.
};

// A policy with its rules, on one machine. It is immutable: any thread may use it on a State of
// its own.
class Engine {
 public:
  static absl::StatusOr<Engine> make(Section section, std::shared_ptr<const Topology> topology,
                                     Inventory inventory);

  // Gives the pod all that it needs, or leaves the state as it was. `plugins` may be null.
  Decision admit(const PodSpec& pod, State& state, Plugins* plugins = nullptr) const {
    return decide(pod, state, plugins, false);
  }
  // The same, but with no effect on any plugin.
  Decision plan(const PodSpec& pod, State& state, Plugins* plugins = nullptr) const {
    return decide(pod, state, plugins, true);
  }
  // The allocation for a container that falls back to the shared pool without being placed.
  [[nodiscard]] Allocation fall_back(const PodSpec& pod, const ContainerSpec& container) const;
  // Takes back all that the pod holds, or one container of it.
  static void release(const std::string& uid, State& state, Plugins* plugins = nullptr,
                      const std::string& container = "");

  [[nodiscard]] Pools pools(const State& state) const { return policy_->pools(machine_, state); }
  // By node id.
  [[nodiscard]] std::map<int, Room> rooms(const State& state) const;
  // The most CPUs that one container could get on each NUMA node.
  [[nodiscard]] CpuCounts free_cpus(const State& state) const;
  // The CPUs that a container with so many takes up, with the siblings that are kept idle.
  [[nodiscard]] CpuCounts with_idle_siblings(CpuCounts counts) const;
  [[nodiscard]] const Policy& policy() const { return *policy_; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const Section& section() const { return section_; }

 private:
  Engine(Section section, Machine machine, std::unique_ptr<Policy> policy)
      : section_(std::move(section)), machine_(std::move(machine)), policy_(std::move(policy)) {}

  Decision decide(const PodSpec& pod, State& state, Plugins* plugins, bool planning) const;
  MaybeRefusal place(const ContainerSpec& container, const RuleResult& rule_result,
                     Admission& admission, Allocation& allocation) const;
  MaybeRefusal place_on_tokens(const ContainerSpec& container, const Treatment& treatment,
                               Admission& admission, Allocation& allocation) const;
  MaybeRefusal run_policy(const ContainerSpec& container, const Treatment& treatment,
                          Admission& admission, Allocation& allocation) const;

  Section section_;
  Machine machine_;
  std::shared_ptr<const Policy> policy_;
};

}  // namespace berth::qrm
