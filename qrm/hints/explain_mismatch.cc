#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "qrm/hints/merge.h"
#include "qrm/phrases.h"

namespace berth::qrm {
namespace {

// 0 if it prefers nothing.
int preferred_size_of(const Proposal& proposal) {
  int size = 0;
  for (const Hints& hints : proposal.hints) {
    if (hints.preferred_size > 0 && (size == 0 || hints.preferred_size < size))
      size = hints.preferred_size;
  }
  return size;
}

std::string describe(const std::vector<Proposal>& proposals, const TopologyPolicy& policy,
                     const Machine& machine) {
  std::vector<Need> needs;
  std::map<int, std::vector<Need>> by_size;
  for (const Proposal& proposal : proposals) {
    needs.insert(needs.end(), proposal.needs.begin(), proposal.needs.end());
    for (const Need& need : proposal.needs) by_size[preferred_size_of(proposal)].push_back(need);
  }
  if (needs.empty()) return "no set of NUMA nodes is preferred by all";
  if (std::string shortage = total_shortage_phrase(machine, needs, machine.all_nodes);
      !shortage.empty())
    return shortage;

  const bool single = policy.kind == TopologyPolicy::Kind::kSingleNumaNode;
  const std::vector<Place> places = node_places(machine, machine.cpu_nodes, needs);
  if (policy.kind == TopologyPolicy::Kind::kNumeric)
    return shortage_phrase(
        machine, needs, "on sets of NUMA nodes that nest, as few as could hold its CPUs or memory",
        places);
  if (!single && by_size.size() > 1) {
    std::vector<std::string> parts;
    parts.reserve(by_size.size());
    for (const auto& [size, some] : by_size)
      parts.push_back(count_of(size, "NUMA node") + " for " + needs_phrase(machine, some));
    return fmt::format(
        "needs {}, and {} admits only if each resource's fewest NUMA nodes are the same ones",
        list_phrase(parts), policy.name());
  }
  const int size = single ? 1 : by_size.begin()->first;
  return shortage_phrase(machine, needs,
                         size == 1
                             ? "on one NUMA node"
                             : fmt::format("on {} NUMA nodes, the fewest that could hold it", size),
                         places);
}

}  // namespace

std::string explain_mismatch(const std::vector<Proposal>& proposals, const TopologyPolicy& policy,
                             const Machine& machine) {
  std::string text = describe(proposals, policy, machine);
  for (const Proposal& proposal : proposals) {
    if (!proposal.remark.empty()) text += "; " + proposal.remark;
  }
  return text;
}

}  // namespace berth::qrm
