#include "agent/publish/event_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace berth::publish {

std::optional<EventQueue::Entry> EventQueue::next(const NodeView& view, TimePoint now) {
  std::optional<Entry> first;
  std::set<std::string> open;
  for (const Finding& finding : view.findings) {
    if (finding.severity == Severity::kInfo) break;
    const auto pod = std::ranges::find_if(view.pods, [&](const PodView& one) {
      return one.name == finding.pod && one.namespace_name == finding.namespace_name &&
             one.counts();
    });
    if (pod == view.pods.end()) continue;
    std::string key = fmt::format("{}/{}/{}/{}/{}", pod->full_name(), pod->uid, finding.container,
                                  finding.kind, name_of(finding.severity));
    if (!first && !told_.contains(key)) first = {.finding = &finding, .pod = &*pod, .key = key};
    open.insert(std::move(key));
  }
  std::erase_if(told_, [&](const auto& entry) {
    return !open.contains(entry.first) && now - entry.second >= kMemory;
  });
  return first;
}

void EventQueue::told(const Entry& entry, TimePoint now) {
  told_[entry.key] = now;
  paid_until_ = std::max(paid_until_, now) + kSpacing;
}

}  // namespace berth::publish
