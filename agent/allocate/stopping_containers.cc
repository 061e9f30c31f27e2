#include "agent/allocate/stopping_containers.h"

#include <fmt/format.h>

namespace berth::allocate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDefaultGrace = 30s;
// The kubelet adds two seconds after a preStop hook, and a killed process takes time to exit.
constexpr Duration kTimeToExit = 10s;

struct StopSign {
  std::string_view text;
  Duration grace{};
};

bool kubelet_has_dropped(const NodeState& node, const RuntimePod& pod) {
  const NodeView& view = *node.view;
  if (!node.ready || !view.kubelet.known || view.kubelet.settling) return false;
  const PodView* listed = find_listed(view, pod.ref.namespace_name, pod.ref.name);
  return listed == nullptr || !listed->ref.may_be(pod.ref);
}

std::optional<StopSign> sign_of(const NodeState& node, const StopSignsFound& found,
                                const RuntimePod& pod, const RuntimeContainer& container) {
  const Duration grace = container.grace.value_or(kDefaultGrace);
  const ApiPod* known = node.readings.api ? node.readings.api->find_pod(pod.ref.uid) : nullptr;
  // A deletion can give another grace period than the pod's own.
  if (known != nullptr && known->deletion_grace)
    return StopSign{"it has been deleted", *known->deletion_grace};
  if (found.locked.contains(container.id)) return StopSign{"the runtime holds its lock", grace};
  if (found.signalled.contains(container.id)) return StopSign{"it has been signalled", grace};
  if (kubelet_has_dropped(node, pod)) return StopSign{"the kubelet no longer lists it", grace};
  if (!pod.ready) return StopSign{"its sandbox has stopped", grace};
  return std::nullopt;
}

}  // namespace

std::vector<std::string> StoppingContainers::update(const NodeState& node,
                                                    const StopSignsFound& found, TimePoint now) {
  std::map<std::string, TimePoint> still_there;
  std::vector<std::string> pods;
  for (const RuntimePod& pod : node.readings.runtime->pods) {
    std::string_view reason;
    for (const RuntimeContainer& container : pod.containers) {
      const auto sign = container.state == ContainerState::kRunning
                            ? sign_of(node, found, pod, container)
                            : std::nullopt;
      if (!sign) continue;
      const TimePoint since = first_sign_at_.try_emplace(container.id, now).first->second;
      still_there[container.id] = since;
      if (now < since + sign->grace + kTimeToExit) reason = sign->text;
    }
    if (!reason.empty()) pods.push_back(fmt::format("{} ({})", pod.ref.str(), reason));
  }
  first_sign_at_ = std::move(still_there);
  return pods;
}

}  // namespace berth::allocate
