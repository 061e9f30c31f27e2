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
  for (const PodView& pod : pods_with_name_of(view, ref)) {
    if (pod.mark != 0 && pod.ref.may_be(ref)) return pod.mark;
  }
  return 0;
}

struct Candidate {
  PodView* pod;
  bool has_exclusive_cpus;
  char previous_mark;  // 0 if it had none.
};

// The pods that get a mark.
std::vector<Candidate> pods_to_mark(const NodeView* previous, std::vector<PodView>& pods) {
  std::vector<Candidate> chosen;
  for (PodView& pod : pods) {
    if (!pod.is_active()) continue;
    const bool has_exclusive_cpus = !pod.exclusive_cpus().empty();
    if (has_exclusive_cpus || !pod.pod_level.memory.empty() ||
        std::ranges::any_of(pod.containers, &ContainerView::holds_anything))
      chosen.push_back({.pod = &pod,
                        .has_exclusive_cpus = has_exclusive_cpus,
                        .previous_mark = previous != nullptr ? mark_in(*previous, pod.ref) : '\0'});
  }
  // If the marks run out, a newcomer goes without, rather than a pod of its kind that has one.
  std::ranges::stable_sort(chosen, {}, [](const Candidate& one) {
    return std::pair(!one.has_exclusive_cpus, one.previous_mark == 0);
  });
  chosen.resize(std::min(chosen.size(), kMarkCount));
  return chosen;
}

}  // namespace

void mark_pods(const NodeView* previous, std::vector<PodView>& pods) {
  const std::vector<Candidate> chosen = pods_to_mark(previous, pods);
  std::string taken;
  for (const Candidate& one : chosen) {
    // Two pods of one name may both match the same earlier pod.
    if (one.previous_mark == 0 || taken.find(one.previous_mark) != std::string::npos) continue;
    one.pod->mark = one.previous_mark;
    taken += one.pod->mark;
  }
  for (const Candidate& one : chosen) {
    if (one.pod->mark != 0) continue;
    const std::string order = marks_in_order_for(one.pod->ref);
    one.pod->mark = order[order.find_first_not_of(taken)];
    taken += one.pod->mark;
  }
}

}  // namespace berth
