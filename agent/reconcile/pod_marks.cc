#include "agent/reconcile/pod_marks.h"

#include <algorithm>

namespace berth {
namespace {

constexpr std::string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kOtherMarks = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::size_t kMarkCount = kCapitals.size() + kOtherMarks.size();

// The order comes from the pod's name, so that a restart of the agent or a snapshot mostly gives
// the same mark. Capitals come first, since they are the easiest to read.
std::string marks_in_order_for(const PodRef& pod) {
  constexpr unsigned kPrime = 65521;
  unsigned hash = 0;
  for (const unsigned char byte : pod.str()) hash = ((hash * 31) + byte) % kPrime;
  std::string order;
  for (const std::string_view marks : {kCapitals, kOtherMarks}) {
    const std::size_t first = hash % marks.size();
    order.append(marks.substr(first)).append(marks.substr(0, first));
  }
  return order;
}

// 0 if it had none.
char mark_in(const NodeView& view, const PodRef& ref) {
  for (const PodView& pod :
       std::ranges::equal_range(view.pods, ref.qualified_name(), {}, name_of_pod<PodView>)) {
    if (pod.mark != 0 && pod.ref.may_be(ref)) return pod.mark;
  }
  return 0;
}

// The pods that get a mark.
std::vector<PodView*> pods_to_mark(const NodeView* previous, std::vector<PodView>& pods) {
  std::vector<PodView*> chosen;
  std::vector<PodView*> without_cpus;
  for (PodView& pod : pods) {
    if (!pod.is_active()) continue;
    if (!pod.exclusive_cpus().empty())
      chosen.push_back(&pod);
    else if (!pod.pod_level.memory.empty() ||
             std::ranges::any_of(pod.containers, &ContainerView::holds_anything))
      without_cpus.push_back(&pod);
  }
  // If the marks run out, a newcomer goes without, rather than a pod that has one.
  const auto has_mark = [&](const PodView* pod) {
    return previous != nullptr && mark_in(*previous, pod->ref) != 0;
  };
  std::ranges::stable_partition(chosen, has_mark);
  std::ranges::stable_partition(without_cpus, has_mark);
  chosen.insert(chosen.end(), without_cpus.begin(), without_cpus.end());
  chosen.resize(std::min(chosen.size(), kMarkCount));
  return chosen;
}

}  // namespace

void mark_pods(const NodeView* previous, std::vector<PodView>& pods) {
  const std::vector<PodView*> chosen = pods_to_mark(previous, pods);
  std::string taken;
  for (PodView* pod : chosen) {
    const char kept = previous != nullptr ? mark_in(*previous, pod->ref) : '\0';
    // Two pods of one name may both match the same earlier pod.
    if (kept != 0 && taken.find(kept) == std::string::npos) taken += pod->mark = kept;
  }
  for (PodView* pod : chosen) {
    if (pod->mark != 0) continue;
    const std::string order = marks_in_order_for(pod->ref);
    taken += pod->mark = order[order.find_first_not_of(taken)];
  }
}

}  // namespace berth
