#include "qrm/hints/hints.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "qrm/hints/merge.h"

namespace berth::qrm {

TopologyPolicy::Kind TopologyPolicy::parse(std::string_view name) {
  const std::vector<std::string_view> names = split(kChoices, '|');
  return static_cast<Kind>(std::ranges::find(names, name) - names.begin());
}

std::string_view TopologyPolicy::name() const {
  return split(kChoices, '|').at(static_cast<std::size_t>(kind));
}

std::optional<Affinities> TopologyPolicy::merge(const std::vector<Proposal>& proposals,
                                                Admission& admission) const {
  if (kind == Kind::kNumeric) return merge_numeric(proposals, admission);
  const Mask all = admission.machine.all_nodes;
  const bool single = kind == Kind::kSingleNumaNode;
  const std::optional<Mask> preferred = proposals.empty()
                                            ? all
                                            : merge_preferred(proposals, single ? 1 : kMaxNodes,
                                                              prefer_closest && !single, admission);
  if (preferred)
    return Affinities{
        .common = {.nodes = single && *preferred == all ? 0 : *preferred, .preferred = true}};
  if (kind != Kind::kBestEffort) return std::nullopt;
  return Affinities{.common = {.nodes = merge_unpreferred(proposals, prefer_closest, admission)}};
}

MaybeRefusal place_by_hints(const TopologyPolicy& topology,
                            const std::vector<const ResourcePolicy*>& resources,
                            const ContainerSpec& container, Admission& admission,
                            Allocation& allocation) {
  std::optional<Affinities> affinities =
      topology.pod_scope ? admission.pod_affinities : std::nullopt;
  if (topology.kind == TopologyPolicy::Kind::kNone) affinities.emplace();
  if (!affinities) {
    const HintRequest hint_request{.pod = admission.pod,
                                   .container = topology.pod_scope ? nullptr : &container};
    std::vector<Proposal> proposals;
    for (const ResourcePolicy* resource : resources) {
      if (MaybeRefusal refusal = resource->propose(hint_request, admission, proposals))
        return refusal;
    }
    affinities = topology.merge(proposals, admission);
    if (topology.pod_scope) admission.whole_pod_refused = !affinities;
    if (!affinities)
      return Refusal(kAffinityError, explain_mismatch(proposals, topology, admission.machine));
    if (topology.pod_scope) admission.pod_affinities = affinities;
  }
  for (const ResourcePolicy* resource : resources) {
    if (MaybeRefusal refusal = resource->allocate(container, *affinities, admission, allocation))
      return refusal;
  }
  const Affinity& common = affinities->common;
  if (allocation.cpus.empty() && allocation.mems.empty() && allocation.devices.empty())
    return std::nullopt;
  if (topology.kind == TopologyPolicy::Kind::kNone) {
    allocation.explanation = "topology policy none aligns nothing";
  } else if (common.nodes != 0) {
    allocation.explanation =
        fmt::format("{} {} {}{}", topology.name(),
                    common.preferred ? "chose" : "found no aligned set, and settled for",
                    name_nodes(admission.machine.ids_of(common.nodes)),
                    topology.pod_scope ? " for the pod" : "");
  }
  return std::nullopt;
}

}  // namespace berth::qrm
