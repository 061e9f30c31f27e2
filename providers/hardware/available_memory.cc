#include "providers/hardware/available_memory.h"

#include <fmt/format.h>

#include "base/os/files.h"
#include "model/quantity.h"

namespace berth {

std::map<int, MemoryAmounts> read_available_memory(const HostRoot& root, const Topology& topology) {
  std::map<int, MemoryAmounts> available;
  for (const NumaNode& node : topology.nodes) {
    const std::string folder = root.path(fmt::format("/sys/devices/system/node/node{}", node.id));
    // "Node 0 MemFree:   123456 kB"
    const std::string text = read_attribute(folder + "/meminfo").value_or("");
    const std::vector<std::string_view> fields = words(text);
    for (std::size_t i = 0; i + 1 < fields.size(); ++i) {
      if (fields[i] == "MemFree:" || fields[i] == "Active(file):" ||
          fields[i] == "Inactive(file):" || fields[i] == "SReclaimable:")
        available[node.id][std::string(kMemoryResource)] +=
            parse_number<std::uint64_t>(fields[i + 1]).value_or(0) * kKiB;
    }
    for (const auto& [type, bytes] : node.memory) {
      const auto page = Quantity::parse(type.substr(type.find('-') + 1));
      if (!page.ok() || bytes == 0) continue;
      const auto pages = read_number<std::uint64_t>(fmt::format(
          "{}/hugepages/hugepages-{}kB/free_hugepages", folder, page->rounded_up() / kKiB));
      if (pages) available[node.id][type] = *pages * page->rounded_up();
    }
  }
  return available;
}

}  // namespace berth
