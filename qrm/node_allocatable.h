#pragma once

#include "qrm/policy.h"

namespace berth::qrm {

// The kubelet's check that a pod's requests fit in what other pods have left of the Node's
// allocatable resources. It judges only the resources that `allocatable` has.
struct NodeAllocatable {
  Resources allocatable;
  Resources requested;
  bool requested_is_whole = true;  // If not, pods request more than `requested` shows.

  [[nodiscard]] Quantity left(std::string_view resource) const {
    return amount_of(allocatable, resource) - amount_of(requested, resource);
  }
  [[nodiscard]] bool has_room_for_a_pod() const {
    return !allocatable.contains(kPodsResource) || !left(kPodsResource).is_zero();
  }
  // `machine` is for the wording.
  [[nodiscard]] MaybeRefusal check(const PodSpec& pod, const Machine& machine) const;
  void add(const PodSpec& pod);
};

}  // namespace berth::qrm
