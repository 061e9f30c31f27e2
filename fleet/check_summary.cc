#include "fleet/check_summary.h"

#include <algorithm>

#include "protos/finding_message.h"

namespace berth::fleet {

void CheckSummary::add(const std::string& node, const SavedNode& saved, bool judges_anew) {
  const std::lock_guard lock(mutex_);
  check_.set_checked_nodes(check_.checked_nodes() + 1);
  const auto add_finding = [&](const v1::Finding& finding) {
    v1::FleetCheck::NodeFinding* entry = check_.add_findings();
    entry->set_node(node);
    *entry->mutable_finding() = finding;
    return entry;
  };
  std::map<std::string, std::set<std::string>> unknown;
  if (saved.report && !judges_anew) {
    // Both times are by the node's own clock.
    const auto now = parse_time(saved.report->time());
    for (const facts::AgentReport::OpenFinding& open : saved.report->findings()) {
      v1::FleetCheck::NodeFinding* entry = add_finding(open.finding());
      const auto since = parse_time(open.since());
      if (!now.ok() || !since.ok()) continue;
      entry->set_since(format_time(*since));
      entry->set_age_seconds(to_seconds(*now - *since));
    }
    for (const v1::UnknownCheck& check : saved.report->unknown_checks()) {
      if (!check.inapplicable()) unknown[check.source()].insert(check.kind());
    }
  } else {
    for (const Finding& finding : saved.state.view->findings) add_finding(to_message(finding));
    for (const UnknownCheck& check : saved.state.view->unknown_checks) {
      if (!check.is_inapplicable) unknown[std::string(check.missing)].emplace(check.kind);
    }
  }
  for (const auto& lack : unknown) unknown_[lack].insert(node);
}

v1::FleetCheck CheckSummary::finish() {
  const auto order = [](const v1::FleetCheck::NodeFinding* entry) {
    return std::pair<Severity, std::string_view>(
        parse_severity(entry->finding().severity()).value_or(Severity::kError), entry->node());
  };
  std::stable_sort(check_.mutable_findings()->pointer_begin(),
                   check_.mutable_findings()->pointer_end(),
                   [&](const auto* a, const auto* b) { return order(a) < order(b); });
  for (const auto& [lack, nodes] : unknown_) {
    v1::FleetCheck::Unknown& entry = *check_.add_unknown_checks();
    entry.set_source(lack.first);
    entry.mutable_kinds()->Add(lack.second.begin(), lack.second.end());
    entry.mutable_nodes()->Add(nodes.begin(), nodes.end());
  }
  return std::move(check_);
}

}  // namespace berth::fleet
