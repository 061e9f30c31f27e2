#include "agent/plan/refusal_watch.h"

#include <algorithm>

namespace berth {

using namespace std::chrono_literals;

void RefusalWatch::note_arrivals(const NodeState& node, TimePoint now) {
  constexpr std::size_t kMostArrivals = 8;
  if (!last_.api) return;
  for (const ApiPod& pod : node.readings.api->pods) {
    const PodRef& ref = pod.spec.ref;
    if (arrivals_.size() < kMostArrivals && last_.api->find_pod(ref.uid) == nullptr)
      arrivals_.try_emplace(ref.uid, Arrival{now, node.readings});
  }
}

void RefusalWatch::note_refusal(const RefusedPod& pod, TimePoint now) {
  // A reason may have a resource's name in it, which the pod chooses.
  constexpr std::size_t kMostReasons = 24;
  ++counts_[counts_.contains(pod.reason) || counts_.size() < kMostReasons ? pod.reason : "other"];

  std::erase_if(repeats_,
                [&](const auto& entry) { return entry.second.limit.full_at() + 1h < now; });
  const std::string key = pod.owner + ' ' + pod.reason;
  if (!limit_.allows(now) && !repeats_.contains(key)) return;
  Repeats& repeats = repeats_[key];
  if (!limit_.allows(now) || !repeats.limit.allows(now)) {
    ++repeats.left_out;
    return;
  }
  limit_.take(now);
  repeats.limit.take(now);
  const auto arrival = arrivals_.find(pod.ref.uid);
  waiting_.emplace_back(
      now, RefusalToExplain{.pod = pod,
                            .before = arrival != arrivals_.end() ? arrival->second.readings : last_,
                            .left_out = std::exchange(repeats.left_out, 0)});
}

std::vector<RefusalToExplain> RefusalWatch::step(const NodeState& node, TimePoint now) {
  const Readings& readings = node.readings;
  if (readings.api && readings.api != last_.api) {
    note_arrivals(node, now);
    const std::set<std::string> known = std::exchange(refused_uids_, {});
    for (const RefusedPod& pod : readings.api->refused_pods) {
      refused_uids_.insert(pod.ref.uid);
      if (!known.contains(pod.ref.uid)) note_refusal(pod, now);
    }
  }
  // Each holds a whole reading of the node. A pod with a sandbox has been admitted.
  std::erase_if(arrivals_, [&](const auto& entry) {
    return now - entry.second.time > 30s || !readings.api ||
           readings.api->find_pod(entry.first) == nullptr ||
           (readings.runtime && readings.runtime->find_pod(entry.first) != nullptr);
  });
  last_ = readings.api ? readings : Readings();

  std::vector<RefusalToExplain> ready;
  while (!waiting_.empty() && (node.read_at(Source::kKubelet) >= waiting_.front().first ||
                               now - waiting_.front().first > 3s)) {
    ready.emplace_back(std::move(waiting_.front().second)).after = readings;
    waiting_.erase(waiting_.begin());
  }
  return ready;
}

}  // namespace berth
