#pragma once

// The interface of a placement policy. A policy has no state of its own, no I/O and no clock.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "qrm/node_sets.h"
#include "qrm/options.h"
#include "qrm/state.h"
#include "qrm/treatment.h"

namespace berth::qrm {

// Reasons for refusing a pod. The first three are the kubelet's own.
inline constexpr std::string_view kAffinityError = "TopologyAffinityError";
inline constexpr std::string_view kAllocationError = "UnexpectedAdmissionError";
inline constexpr std::string_view kSmtError = "SMTAlignmentError";
inline constexpr std::string_view kInvalidRequest = "InvalidRequest";
inline constexpr std::string_view kPluginError = "ExternalPolicyError";

struct Refusal {
  Refusal(std::string_view why, std::string detail) : reason(why), explanation(std::move(detail)) {}

  std::string reason;
  std::string explanation;
  bool operator==(const Refusal&) const = default;
};

// Nothing if all went well.
using MaybeRefusal = std::optional<Refusal>;

// What a merge of hints has chosen.
struct Affinity {
  Mask nodes = 0;  // None if any will do.
  bool preferred = false;
};

struct Affinities {
  Affinity common;
  std::map<std::string, Affinity, std::less<>> own;  // For resources that differ from `common`.

  [[nodiscard]] Affinity of(std::string_view resource) const {
    const auto found = own.find(resource);
    return found == own.end() ? common : found->second;
  }
};

class Plugins;

// The working state of one pod's admission, shared by the placements of all its containers.
struct Admission {
  const Machine& machine;
  State& state;
  const PodSpec& pod;
  Plugins* plugins = nullptr;
  bool planning = false;  // If so, nothing outside `state` may change.

  Budget budget;        // The work limit for the current container.
  bool proven = true;   // No search was cut short.
  bool certain = true;  // Nothing was left to chance or to a plugin.
  std::vector<std::string> notes;
  // Under pod scope, one merge serves all containers.
  std::optional<Affinities> pod_affinities;
  bool whole_pod_refused = false;

  void note_unpinned(const ContainerSpec& container, const std::string& why) {
    notes.push_back("The memory of " + container.name + " is not pinned: " + why + '.');
  }
};

// The largest amounts that one exclusive container could have on a node, by resource.
using Room = std::map<std::string, std::uint64_t>;
// By name. The pool of a policy that has only one is named "".
using Pools = std::map<std::string, CpuSet>;

class Policy {
 public:
  virtual ~Policy() = default;

  // Fills in `allocation`, and records its memory in the state. After a refusal the engine undoes
  // the whole pod.
  virtual MaybeRefusal place(const ContainerSpec& container, const Treatment& treatment,
                             Admission& admission, Allocation& allocation) const = 0;
  // Whether an init container keeps its CPUs, like its devices, for as long as its pod lives.
  [[nodiscard]] virtual bool init_containers_keep_cpus() const { return false; }
  // Whether a container with CPUs of its own takes their sibling threads too.
  [[nodiscard]] virtual bool takes_whole_cores() const { return false; }
  // The pool of a container that could not be placed.
  [[nodiscard]] virtual std::string default_pool() const { return ""; }
  // Where the containers without CPUs of their own run. No pool is empty.
  [[nodiscard]] virtual Pools pools(const Machine& machine, const State& state) const = 0;
  [[nodiscard]] virtual Room room(const Machine& machine, const State& state,
                                  int position) const = 0;
  // Sentences on what is wrong with using this policy on this machine.
  [[nodiscard]] virtual std::vector<std::string> objections(const Machine&) const { return {}; }
};

struct PoolLimits {
  int min_cpus = 0;
  std::optional<int> max_cpus;
  bool operator==(const PoolLimits&) const = default;
};

struct PolicySettings {
  Options options;
  std::map<std::string, PoolLimits> pools;
};

// A policy's entry in all_policies(): its name, its options and its factory.
struct PolicyKind {
  std::string_view name;
  std::vector<Option> options;
  std::vector<std::string_view> keys;  // The askable_keys() that the policy honours.
  // Fails if the options do not go together.
  absl::StatusOr<std::unique_ptr<Policy>> (*make)(const PolicySettings&) = nullptr;
};

const std::vector<PolicyKind>& all_policies();
// Null if there is none.
const PolicyKind* find_policy(std::string_view name);

// The kubelet's rule: a whole number of CPUs in a Guaranteed pod. Otherwise 0.
std::uint64_t guaranteed_cpus(const PodSpec& pod, const ContainerSpec& container);
// The devices that the kubelet has chosen for the container; none if it has yet to choose.
Units given_units(const Machine& machine, const ContainerSpec* container,
                  std::string_view resource);
// The devices of the pod's init containers that no app or sidecar container has reused yet.
Units reusable_units(const Admission& admission, const std::string& resource);
// The CPUs that no container has exclusively. `strict` leaves out the reserved CPUs, unless nothing
// else is left.
CpuSet shared_pool(const Machine& machine, const State& state, bool strict);

}  // namespace berth::qrm
