#pragma once

#include <map>
#include <string>

#include "agent/reconcile/node_view.h"
#include "base/units.h"

namespace berth::allocate {

// Tells whether some container is likely to start soon. One that crashes in a loop, or whose image
// cannot be pulled, must not count for ever.
class ExpectedStarts {
 public:
  bool is_one_near(const NodeView& view, TimePoint now) {
    using namespace std::chrono_literals;
    std::map<std::string, TimePoint> waiting;
    bool is_near = false;
    for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
      if (!pod.is_active() || container.running()) return;
      const std::string attempt = pod.ref.str() + '/' + container.name + '/' + container.id;
      const TimePoint since = waiting[attempt] =
          waiting_since_.try_emplace(attempt, now).first->second;
      // The kubelet's first two restarts come within 10 s. A first start may wait for an image.
      is_near = is_near || now - since < (container.state == ContainerState::kExited ? 15s : 300s);
    });
    waiting_since_ = std::move(waiting);
    return is_near;
  }

 private:
  std::map<std::string, TimePoint> waiting_since_;
};

}  // namespace berth::allocate
