#include "agent/reconcile/preview.h"

#include <algorithm>

#include "agent/reconcile/checks/check.h"
#include "agent/reconcile/join.h"
#include "agent/reconcile/placement_join.h"

namespace berth {
namespace {

void unpin_all(NodeView& view) {
  const bool keeps_memory = kubelet_keeps_memory(view.kubelet.settings);
  view.kubelet.unlisted_cpus = {};
  view.kubelet.settings.cpu_policy = "none";
  view.kubelet.settings.cpu_options.reset();
  for (PodView& pod : view.pods) {
    pod.pod_level = {};
    pod.init_cpus = {};
    for (ContainerView& container : pod.containers) {
      container.cpus = {};
      container.cpu_claim.clear();
      if (!keeps_memory) container.memory.clear();
      container.placement = {};
      container.placed_by_berth = container.pin_is_leftover = false;
    }
  }
}

}  // namespace

bool kubelet_keeps_memory(const KubeletSettings& kubelet) {
  return kubelet.cpu_policy != "static" && kubelet.memory_policy == "Static";
}

std::vector<Finding> judge_placements(const NodeView& view, const Readings& readings,
                                      const ReportSettings& settings) {
  const DeviceIds none;
  Findings found;
  for (const Check& check : all_checks()) {
    if (!check.judges_placements) continue;
    for (Finding& finding : check.run({.view = view,
                                       .readings = readings,
                                       .settings = settings,
                                       .once_allocatable = none,
                                       .kind = check.kind}))
      add_finding_of(check, std::move(finding), settings, found);
  }
  std::ranges::sort(found);
  return found;
}

NodeView would_be(const NodeView& view, const std::vector<Placement>& placements,
                  const Readings& readings, const ReportSettings& settings) {
  NodeView preview = view;
  unpin_all(preview);
  join_placements(std::make_shared<const PlacementReading>(
                      PlacementReading{.mode = Mode::kEnforce, .placements = placements}),
                  preview);
  sum_up(preview);
  preview.findings = judge_placements(preview, readings, settings);
  return preview;
}

}  // namespace berth
