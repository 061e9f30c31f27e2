#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/allocate/events.h"

namespace berth::allocate {

// Keeps track of the running containers that are being stopped. No interface says so outright, so
// it goes by every sign that the node offers.
class StoppingContainers {
 public:
  // Returns their pods, each as "namespace/name (the sign)". A sign counts until the pod's grace
  // period is over: a stop would have ended by then, so the sign had some other cause.
  std::vector<std::string> update(const NodeState& node, const StopSignsFound& found,
                                  TimePoint now);

 private:
  std::map<std::string, TimePoint> first_sign_at_;  // By container id.
};

}  // namespace berth::allocate
