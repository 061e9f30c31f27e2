#include "agent/publish/event_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace berth::publish {

std::optional<EventQueue::Entry> EventQueue::next(const NodeView& view, TimePoint now,
                                                  bool runtime_reports_uids) {
  // Without the runtime, a pod's successor under the same name has the same keys.
  std::set<std::string> pods;
  for (const PodView& pod : view.pods) pods.insert(pod.ref.str());
  std::erase_if(posted_, [&](const auto& entry) {
    const Posted& posted = entry.second;
    return !pods.contains(posted.pod) || (!posted.open && now - posted.time >= kMemory);
  });
  std::optional<Entry> first;
  std::set<std::string> open;
  for (const Finding& finding : view.findings) {
    if (finding.severity == Severity::kInfo) break;
    const auto namesakes = pods_with_name_of(view, finding.subject.pod);
    const auto pod = std::ranges::find_if(namesakes, &PodView::is_active);
    if (pod == namesakes.end() || (runtime_reports_uids && pod->ref.uid.empty())) continue;
    std::string key = fmt::format("{}/{}/{}/{}/{}", pod->ref.str(), pod->ref.uid,
                                  finding.subject.name, finding.kind, name_of(finding.severity));
    if (!posted_.contains(key) && (!first || refusals_[key] < refusals_[first->key]))
      first = {.finding = &finding, .pod = &*pod, .key = key};
    open.insert(std::move(key));
  }
  for (auto& [key, posted] : posted_) posted.open = open.contains(key);
  std::erase_if(refusals_, [&](const auto& entry) { return !open.contains(entry.first); });
  return first;
}

void EventQueue::mark_posted(const Entry& entry, TimePoint now) {
  posted_[entry.key] = {.time = now, .pod = entry.pod->ref.str()};
  budget_.take(now);
}

}  // namespace berth::publish
