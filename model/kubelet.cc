#include "model/kubelet.h"

#include <algorithm>

#include "base/text.h"

namespace berth {

bool KubeletSettings::has_cpu_option(std::string_view name) const {
  if (!cpu_options) return false;
  const auto found = cpu_options->find(name);
  if (found == cpu_options->end()) return false;
  return parse_bool(found->second).value_or(false);
}

std::vector<NodeSet> MemoryCheckpoint::groups() const {
  std::vector<NodeSet> found;
  for (const auto& [id, node] : nodes) {
    if (node.group.size() > 1 && std::ranges::count(found, node.group) == 0)
      found.push_back(node.group);
  }
  return found;
}

}  // namespace berth
