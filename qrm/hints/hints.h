#pragma once

// The kubelet's way of deciding: each resource policy proposes sets of nodes, a topology policy
// merges the proposals, and each resource policy allocates from the result.

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "qrm/policy.h"

namespace berth::qrm {

// Some of one resource's topology hints, described as a Family instead of being listed.
struct Hints {
  Family sets;
  int preferred_size = 0;     // The sets of this size are preferred,
  int preferred_sockets = 0;  // and so are those that span this many sockets.

  [[nodiscard]] bool prefers(const Machine& machine, Mask set) const {
    return count(set) == preferred_size ||
           (preferred_sockets > 0 && machine.count_sockets(set) == preferred_sockets);
  }
};

// All the topology hints of one resource. A resource with no preference makes no proposal; one that
// cannot be satisfied proposes no sets.
struct Proposal {
  std::string resource;
  std::vector<Hints> hints;
  // The kubelet merges the memory manager's list once for each type of memory.
  int copies = 1;
  // `needs` and `remark` are used only to explain a refusal.
  std::vector<Need> needs;
  std::string remark;
};

// What hints are requested for: one container, or the whole pod if `container` is null. It is
// unrelated to a DRA ResourceClaim.
struct HintRequest {
  const PodSpec& pod;
  const ContainerSpec* container = nullptr;

  template <typename Amount>
  [[nodiscard]] std::uint64_t total(const Amount& amount) const {
    return container != nullptr ? amount(*container) : peak_of(pod, amount);
  }
};

// The equivalent of a kubelet hint provider, such as the CPU manager.
class ResourcePolicy {
 public:
  virtual ~ResourcePolicy() = default;

  virtual MaybeRefusal propose(const HintRequest& hint_request, Admission& admission,
                               std::vector<Proposal>& proposals) const = 0;
  virtual MaybeRefusal allocate(const ContainerSpec& container, const Affinities& affinities,
                                Admission& admission, Allocation& allocation) const = 0;
};

// The topology manager's policy. kNumeric is Katalyst's addition.
struct TopologyPolicy {
  enum class Kind : std::uint8_t { kNone, kBestEffort, kRestricted, kSingleNumaNode, kNumeric };
  static constexpr std::string_view kChoices =
      "none|best-effort|restricted|single-numa-node|numeric";

  Kind kind = Kind::kNone;
  bool prefer_closest = false;
  bool pod_scope = false;

  // `name` is one of kChoices.
  static Kind parse(std::string_view name);
  [[nodiscard]] std::string_view name() const;
  // Nothing if the policy refuses.
  [[nodiscard]] std::optional<Affinities> merge(const std::vector<Proposal>& proposals,
                                                Admission& admission) const;
};

// Proposes, merges and allocates for one container.
MaybeRefusal place_by_hints(const TopologyPolicy& topology,
                            const std::vector<const ResourcePolicy*>& resources,
                            const ContainerSpec& container, Admission& admission,
                            Allocation& allocation);

}  // namespace berth::qrm
