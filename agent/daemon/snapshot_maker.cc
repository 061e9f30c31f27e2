#include "agent/daemon/snapshot_maker.h"

#include "agent/daemon/sources.h"
#include "agent/history/events.h"
#include "agent/plan/in_force.h"
#include "agent/serve/node_message.h"
#include "model/version.h"
#include "protos/finding_message.h"
#include "protos/snapshot.pb.h"
#include "providers/hardware/hardware.h"
#include "providers/snapshot/formats.h"

namespace berth {
namespace {

// Replaces a reading, if there is one, with a changed copy.
template <typename Reading, typename Change>
void change_copy(std::shared_ptr<const Reading>& reading, const Change& change) {
  if (!reading) return;
  Reading copy = *reading;
  change(copy);
  reading = std::make_shared<const Reading>(std::move(copy));
}

void keep_exported(Labels& entries, const std::vector<Pattern>& patterns) {
  std::erase_if(entries, [&](const auto& entry) { return !matches_any(patterns, entry.first); });
}

Readings readings_to_share(const NodeState& node, const Config& config) {
  Readings readings = node.readings;
  change_copy(readings.runtime, [&](RuntimeReading& runtime) {
    for (RuntimePod& pod : runtime.pods) {
      keep_exported(pod.labels, config.export_labels);
      keep_exported(pod.annotations, config.export_annotations);
    }
  });
  // Whoever may see the Node's labels and taints gets them from the API server.
  change_copy(readings.api,
              [](ApiReading& api) { api.node = {.allocatable = api.node.allocatable}; });
  change_copy(readings.placement, [&](PlacementReading& own) {
    // A reader takes a snapshot's placements to be in force, which those of a dry run are not.
    if (!is_enforcing(node)) own = {.leftovers = own.leftovers};
    for (auto* list : {&own.placements, &own.leftovers}) {
      for (Placement& placement : *list) placement.allocation.environment.clear();
    }
  });
  if (!is_enforcing(node) && readings.placement && readings.placement->leftovers.empty())
    readings.placement.reset();
  return readings;
}

facts::AgentReport report_of(const NodeState& node, const Config& config,
                             const history::FindingTimes& finding_times) {
  const WallTime now = std::chrono::system_clock::now();
  facts::AgentReport report;
  report.set_version(kVersion);
  report.set_time(format_time(now));
  for (const Finding& finding : node.view->findings) {
    facts::AgentReport::OpenFinding& entry = *report.add_findings();
    *entry.mutable_finding() = to_message(finding);
    const auto raised = finding_times.find(history::subject_key(finding));
    entry.set_since(format_time(raised != finding_times.end() ? raised->second : now));
  }
  for (const UnknownCheck& check : node.view->unknown_checks)
    *report.add_unknown_checks() = to_message(check);
  if (const auto in_force = policy_in_force(node, config); in_force.ok())
    report.set_policy_file(in_force->section.text);
  report.set_kubelet_version(config.kubelet_version);
  report.set_cpu_resource(config.cpu_resource);
  return report;
}

}  // namespace

// Exporting reads all of sysfs again, so it is done once for each topology, and only if asked for.
absl::StatusOr<std::string> SnapshotMaker::topology_xml(const NodeState& node,
                                                        const Config& config) {
  const std::lock_guard lock(mutex_);
  if (exported_ != node.readings.hardware) {
    ASSIGN_OR_RETURN(xml_,
                     export_topology({.host_root = config.host_root, .xml_file = config.topology}));
    exported_ = node.readings.hardware;
  }
  return xml_;
}

absl::StatusOr<std::string> SnapshotMaker::make(const NodeState& node, const Config& config,
                                                const history::FindingTimes& finding_times) {
  if (!node.readings.kubelet) return absl::UnavailableError("the kubelet's pods are unknown");
  ASSIGN_OR_RETURN(const std::string xml, topology_xml(node, config));
  FilesByName files = print_snapshot(snapshot_files(), readings_to_share(node, config), xml);
  files[kAgentReportFile] = print_message(report_of(node, config, finding_times));
  return pack_archive(files);
}

}  // namespace berth
