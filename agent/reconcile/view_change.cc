#include "agent/reconcile/view_change.h"

#include <algorithm>

namespace berth {
namespace {

// Removes and returns the leading pods that have the name of `like`.
std::span<const PodView> take(std::span<const PodView>& pods, const PodView& like) {
  std::size_t count = 0;
  while (count < pods.size() && name_of_pod(pods[count]) == name_of_pod(like)) ++count;
  const std::span<const PodView> taken = pods.first(count);
  pods = pods.subspan(count);
  return taken;
}

}  // namespace

void for_each_changed_name(
    const NodeView& before, const NodeView& after,
    const std::function<void(std::span<const PodView>, std::span<const PodView>)>& visit) {
  std::span<const PodView> old_pods = before.pods;
  std::span<const PodView> new_pods = after.pods;
  while (!old_pods.empty() || !new_pods.empty()) {
    const bool old_first = new_pods.empty() || (!old_pods.empty() && name_of_pod(old_pods[0]) <
                                                                         name_of_pod(new_pods[0]));
    const PodView& next = old_first ? old_pods[0] : new_pods[0];
    const auto was = take(old_pods, next);
    const auto is = take(new_pods, next);
    if (!std::ranges::equal(was, is)) visit(was, is);
  }
}

std::vector<Finding> findings_without(const std::vector<Finding>& these,
                                      const std::vector<Finding>& those) {
  std::vector<Finding> rest;
  std::ranges::set_difference(these, those, std::back_inserter(rest));
  return rest;
}

}  // namespace berth
