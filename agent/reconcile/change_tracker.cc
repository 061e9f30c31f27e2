#include "agent/reconcile/change_tracker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "agent/reconcile/view_change.h"
#include "base/text.h"
#include "model/cpu_tokens.h"

namespace berth {
namespace {

std::string describe_holding(const CpuSet& cpus, const std::vector<MemoryBlock>& memory,
                             const std::vector<DeviceRef>& devices) {
  std::vector<std::string> parts;
  if (!cpus.empty()) parts.push_back("cpus " + cpus.str());
  for (const MemoryBlock& block : memory) {
    parts.push_back(fmt::format("{} {} on NUMA node {}", block.type, format_bytes(block.bytes),
                                block.nodes.str()));
  }
  std::map<std::string_view, std::vector<std::string_view>> ids;
  for (const DeviceRef& device : devices) ids[device.resource].push_back(device.id);
  for (const auto& [resource, list] : ids)
    parts.push_back(fmt::format("{} {}", resource, fmt::join(list, ",")));
  constexpr std::size_t kLongest = 1024;
  return printable(fmt::format("{}", fmt::join(parts, "; ")).substr(0, kLongest));
}

// What people may call these devices by.
std::set<std::string> names_of_devices(const NodeView& view,
                                       const std::vector<DeviceRef>& devices) {
  // Some plugins offer each megabyte of a GPU as a device.
  constexpr std::size_t kMostIds = 256;
  std::set<std::string> names;
  for (const DeviceRef& device : devices) {
    if (is_cpu_token(device)) continue;
    if (names.size() < kMostIds) names.insert(printable(device.id));
    if (device.claim) names.insert({printable(*device.claim), printable(device_name_of(device))});
    const Device* hardware =
        names.insert(device.pci_address).second ? view.hardware_of(device) : nullptr;
    if (hardware == nullptr) continue;
    names.insert(hardware->gpu.uuid);
    names.insert(hardware->names.begin(), hardware->names.end());
  }
  names.erase("");
  return names;
}

struct Holding {
  const PodView* pod;
  const ContainerView* container;  // Null for what the pod holds as a whole.
  std::string detail;

  [[nodiscard]] std::string name() const { return container != nullptr ? container->name : ""; }
};

std::vector<Holding> holdings_of(std::span<const PodView> pods) {
  std::vector<Holding> holdings;
  for (const PodView& pod : pods) {
    if (!pod.is_active()) continue;
    holdings.push_back(
        {&pod, nullptr, describe_holding(pod.pod_level.cpus, pod.pod_level.memory, {})});
    for (const ContainerView& container : pod.containers) {
      holdings.push_back({&pod, &container,
                          describe_holding(container.cpus, container.memory, container.devices)});
    }
  }
  std::erase_if(holdings, [](const Holding& holding) { return holding.detail.empty(); });
  return holdings;
}

void add_holdings(std::string_view type, const NodeView& view, const std::vector<Holding>& these,
                  const std::vector<Holding>& but_not, std::vector<ViewChange>& events) {
  for (const Holding& holding : these) {
    if (std::ranges::any_of(but_not, [&](const Holding& other) {
          // The kubelet lists a new container's devices before its CPUs, and that releases nothing.
          return other.name() == holding.name() && other.pod->ref.may_be(holding.pod->ref) &&
                 (other.detail == holding.detail || type == kReleased);
        })) {
      continue;
    }
    ViewChange& change = events.emplace_back(
        ViewChange{.type = type,
                   .subject = {.pod = holding.pod->ref, .name = holding.name()},
                   .detail = holding.detail,
                   .cpus = holding.container != nullptr ? holding.container->cpus
                                                        : holding.pod->pod_level.cpus});
    if (holding.container != nullptr)
      change.device_names = names_of_devices(view, holding.container->devices);
  }
}

// A finding whose numbers move is still the same finding.
bool has_finding(const std::vector<Finding>& sorted, const Finding& finding) {
  return std::ranges::binary_search(sorted, finding.kind_and_subject(), {},
                                    &Finding::kind_and_subject);
}

void add_findings(std::string_view type, const std::vector<Finding>& these,
                  const std::vector<Finding>& but_not, std::vector<ViewChange>& events) {
  for (const Finding& finding : these) {
    if (has_finding(but_not, finding)) continue;
    events.push_back({.type = type,
                      .subject = finding.subject,
                      .detail = fmt::format("{} ({}): {}", finding.kind, name_of(finding.severity),
                                            finding.message),
                      .kind = finding.kind,
                      .severity = finding.severity});
  }
}

std::string_view cause_of_end(const ViewChange& cleared, const NodeView& view,
                              const std::vector<Silence>& silences) {
  const ContainerRef& subject = cleared.subject;
  const auto same_name = pods_with_name_of(view, subject.pod);
  const auto is_its_pod = [&](const PodView& pod) {
    return pod.is_active() && pod.ref.may_be(subject.pod);
  };
  if (!subject.pod.name.empty() && std::ranges::none_of(same_name, is_its_pod)) return kPodWent;
  // The view has those with an end only while they are in force.
  const auto hides_it = [&](const Silence& one) { return one.hides(cleared.kind, subject.pod); };
  if (std::ranges::any_of(view.silences, hides_it) ||
      std::ranges::any_of(silences,
                          [&](const Silence& one) { return !one.until && hides_it(one); }))
    return "it was silenced";
  for (const Severity other : {Severity::kError, Severity::kWarning, Severity::kInfo}) {
    if (has_finding(view.findings, {.severity = other, .kind = cleared.kind, .subject = subject}))
      return "its severity changed";
  }
  return kMended;
}

}  // namespace

std::vector<ViewChange> ChangeTracker::changes_in(const std::shared_ptr<const NodeView>& view,
                                                  const std::vector<Silence>& silences) {
  std::vector<ViewChange> events;
  // While the kubelet's pods are unknown, nothing is recorded as released.
  if (!view->kubelet.known || view == last_) return events;
  for_each_changed_name(*last_, *view, [&](auto was, auto is) {
    const std::vector<Holding> before = holdings_of(was);
    const std::vector<Holding> after = holdings_of(is);
    add_holdings(kReleased, *last_, before, after, events);
    add_holdings(kAssigned, *view, after, before, events);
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
  add_findings(kCleared, open_, open, events);
  for (ViewChange& change : events) {
    if (change.type == kCleared) change.cause = cause_of_end(change, *view, silences);
  }
  add_findings(kRaised, open, open_, events);
  open_ = std::move(open);
  last_ = view;
  return events;
}

}  // namespace berth
