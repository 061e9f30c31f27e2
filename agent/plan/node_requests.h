#pragma once

// What pods may request on the node, and what those that run have requested.

#include <map>

#include "agent/plan/kubelet_model.h"
#include "qrm/node_allocatable.h"

namespace berth {

inline constexpr std::uint64_t kDefaultMaxPods = 110;

// From the API source where there is one. Otherwise the allocatable amounts are worked out as the
// kubelet does, and the requests are those that `held` shows.
qrm::NodeAllocatable node_allocatable(const NodeState& node, const KubeletModel& kubelet,
                                      const qrm::Inventory& inventory, const qrm::State& held);

// Tells when an admission is a close call, which what is not known could turn.
class UnknownRequests {
 public:
  UnknownRequests(const NodeState& node, const KubeletModel& kubelet, const qrm::State& held,
                  qrm::NodeAllocatable before);

  // `after` includes the pod.
  void add_not_judged(const PodSpec& pod, const qrm::NodeAllocatable& after,
                      std::vector<std::string>& not_judged) const;

 private:
  qrm::NodeAllocatable before_;
  // For CPU and memory: how many running containers' requests are unknown.
  std::map<std::string_view, int> unseen_;
  bool threshold_is_assumed_ = false;
};

}  // namespace berth
