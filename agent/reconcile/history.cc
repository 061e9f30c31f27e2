#include "agent/reconcile/history.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "agent/reconcile/view_change.h"
#include "base/text.h"

namespace berth {
namespace {

std::string describe_holding(const CpuSet& cpus, const std::vector<MemoryBlock>& memory,
                             const std::vector<DeviceRef>& devices) {
  std::vector<std::string> parts;
  if (!cpus.empty()) parts.push_back("cpus " + cpus.str());
  for (const MemoryBlock& block : memory) {
    parts.push_back(
        fmt::format("{} {} on node {}", block.type, format_bytes(block.bytes), block.nodes.str()));
  }
  std::map<std::string_view, std::vector<std::string_view>> ids;
  for (const DeviceRef& device : devices) ids[device.resource].push_back(device.id);
  for (const auto& [resource, list] : ids)
    parts.push_back(fmt::format("{} {}", resource, fmt::join(list, ",")));
  constexpr std::size_t kLongest = 1024;
  return printable(fmt::format("{}", fmt::join(parts, "; ")).substr(0, kLongest));
}

struct Holding {
  const PodView* pod;
  std::string container;
  std::string detail;
};

std::vector<Holding> holdings_of(std::span<const PodView> pods) {
  std::vector<Holding> holdings;
  for (const PodView& pod : pods) {
    if (!pod.is_active()) continue;
    holdings.push_back({&pod, "", describe_holding(pod.pod_level.cpus, pod.pod_level.memory, {})});
    for (const ContainerView& container : pod.containers) {
      holdings.push_back({&pod, container.name,
                          describe_holding(container.cpus, container.memory, container.devices)});
    }
  }
  std::erase_if(holdings, [](const Holding& holding) { return holding.detail.empty(); });
  return holdings;
}

void add_holdings(std::string_view type, const std::vector<Holding>& these,
                  const std::vector<Holding>& but_not, std::vector<HistoryEvent>& events) {
  for (const Holding& holding : these) {
    if (std::ranges::any_of(but_not, [&](const Holding& other) {
          // The kubelet lists a new container's devices before its CPUs, and that releases nothing.
          return other.container == holding.container && other.pod->ref.may_be(holding.pod->ref) &&
                 (other.detail == holding.detail || type == "released");
        })) {
      continue;
    }
    events.push_back({.type = type,
                      .subject = {.pod = holding.pod->ref, .name = holding.container},
                      .detail = holding.detail});
  }
}

// A finding whose numbers move is still the same finding.
bool has_finding(const std::vector<Finding>& sorted, const Finding& finding) {
  return std::ranges::binary_search(sorted, finding.kind_and_subject(), {},
                                    &Finding::kind_and_subject);
}

void add_findings(std::string_view type, const std::vector<Finding>& these,
                  const std::vector<Finding>& but_not, std::vector<HistoryEvent>& events) {
  for (const Finding& finding : these) {
    if (has_finding(but_not, finding)) continue;
    events.push_back({.type = type,
                      .subject = finding.subject,
                      .detail = fmt::format("{} ({}): {}", finding.kind, name_of(finding.severity),
                                            finding.message),
                      .severity = finding.severity});
  }
}

}  // namespace

std::vector<HistoryEvent> History::record(const std::shared_ptr<const NodeView>& view,
                                          WallTime now) {
  std::vector<HistoryEvent> events;
  // While the kubelet's pods are unknown, nothing is recorded as released.
  if (!view->kubelet.known || view == last_) return events;
  for_each_changed_name(*last_, *view, [&](auto was, auto is) {
    const std::vector<Holding> before = holdings_of(was);
    const std::vector<Holding> after = holdings_of(is);
    add_holdings("released", before, after, events);
    add_holdings("assigned", after, before, events);
  });
  // Likewise, a finding is not recorded as cleared just because its source is unavailable.
  // A kind may have several checks, so one that was seen while these same checks were unknown has
  // come from another, and does clear.
  std::vector<Finding> open = view->findings;
  for (const Finding& finding : open_) {
    const bool was_seen = has_finding(last_->findings, finding);
    const auto hides_it = [&](const UnknownCheck& unknown) {
      return unknown.kind == finding.kind &&
             (!was_seen || std::ranges::count(last_->unknown_checks, unknown) == 0);
    };
    if (!has_finding(view->findings, finding) &&
        std::ranges::any_of(view->unknown_checks, hides_it))
      open.push_back(finding);
  }
  std::ranges::sort(open);
  add_findings("cleared", open_, open, events);
  add_findings("raised", open, open_, events);
  open_ = std::move(open);
  last_ = view;

  for (HistoryEvent& event : events) {
    event.time = now;
    event.revision = view->revision;
    auto& list = event.severity ? findings_ : assignments_;
    list.push_back(event);
    if (list.size() > (event.severity ? kMaxFindings : kMaxAssignments)) list.pop_front();
  }
  return events;
}

void History::record(AuditEntry entry, std::uint64_t revision, WallTime now) {
  audited_.push_back({.time = now,
                      .revision = revision,
                      .type = entry.type,
                      .subject = entry.container,
                      .detail = describe(entry),
                      .audit = std::move(entry)});
  if (audited_.size() > kMaxAudited) audited_.pop_front();
}

std::vector<HistoryEvent> History::events() const {
  std::vector<HistoryEvent> all;
  for (const auto* list : {&assignments_, &findings_, &audited_})
    all.insert(all.end(), list->begin(), list->end());
  std::ranges::stable_sort(all, {}, &HistoryEvent::revision);
  return all;
}

std::string describe(const AuditEntry& entry) {
  return printable(fmt::format("{}from {} to {}, since {}",
                               entry.pool.empty() ? "" : "pool " + entry.pool + ": ",
                               entry.old_value, entry.new_value, entry.cause));
}

}  // namespace berth
