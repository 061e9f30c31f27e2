#include "render/phrases.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "model/cpu_tokens.h"
#include "model/topology.h"

namespace berth::render {

CpuSet cpus_in(const std::string& list) { return CpuSet::parse(list).value_or(CpuSet()); }

std::string node_list(const google::protobuf::RepeatedField<std::int32_t>& nodes) {
  NodeSet set;
  for (const int node : nodes) {
    if (is_valid_id(node)) set.insert(node);
  }
  return set.empty() ? "?" : set.str();
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (part.empty()) continue;
    if (!text.empty()) text += separator;
    text += part;
  }
  return text;
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string subject(const std::string& namespace_name, const std::string& pod,
                    const std::string& container) {
  return pod.empty() ? "the node" : join({namespace_name, pod, container}, "/");
}

std::string memory_phrase(const MemoryList& memory) {
  std::vector<std::string> ordinary;
  std::vector<std::string> huge;
  for (const v1::Memory& block : memory) {
    const std::string amount = format_bytes(block.bytes()) + '@' + node_list(block.numa_nodes());
    if (block.resource() == kMemoryResource) {
      ordinary.push_back(amount);
    } else {
      huge.push_back(block.resource() + ' ' + amount);
    }
  }
  return join({join(ordinary, " "), join(huge)});
}

namespace {

// " (claim gpus, admin access)", or empty.
std::string remarks_on(const v1::PluginDevice& device) {
  std::vector<std::string> remarks;
  if (device.has_claim()) remarks.push_back("claim " + device.claim());
  for (const auto& [name, amount] :
       std::map<std::string, std::string>(device.amounts().begin(), device.amounts().end()))
    remarks.push_back(fmt::format("{} {}", name, amount));
  if (device.admin_access()) remarks.emplace_back("admin access");
  if (device.uncertain()) remarks.emplace_back("the pod's");
  if (!device.resolved() && !device.no_hardware()) remarks.emplace_back("unresolved");
  return remarks.empty() ? "" : " (" + join(remarks, ", ") + ')';
}

}  // namespace

std::string effective_mems_phrase(const v1::Container& container) {
  const NodeSet nodes = NodeSet::parse(container.effective_mems()).value_or(NodeSet());
  return nodes.empty() ? "unknown NUMA nodes" : name_nodes(nodes);
}

std::string devices_phrase(const v1::Container& container) {
  constexpr std::size_t kMostIds = 16;
  std::map<std::string, std::vector<std::string>> ids;
  std::map<std::string, CpuTokens> tokens;
  for (const v1::PluginDevice& device : container.devices()) {
    if (const auto token = CpuToken::parse(device.id())) {
      tokens[device.resource()].insert(*token);
      continue;
    }
    ids[device.resource().empty() ? "claim" : device.resource()].push_back(
        device.id() + (device.numa_nodes().empty() ? "" : '@' + node_list(device.numa_nodes())) +
        remarks_on(device));
  }
  // Their ids say nothing, so only their number on each node is shown.
  for (const auto& [resource, held] : tokens) {
    for (const auto& [node, number] : count_by_node(held))
      ids[resource].push_back(fmt::format("{}@{}", number, node));
  }
  std::vector<std::string> parts;
  for (auto& [resource, list] : ids) {
    const std::size_t more = list.size() - std::min(list.size(), kMostIds);
    list.resize(list.size() - more);
    parts.push_back(
        join({resource, join(list, " "), more > 0 ? fmt::format("and {} more", more) : ""}, " "));
  }
  return join(parts);
}

std::string holdings_phrase(const v1::Container& container) {
  return join({container.cpus().empty() ? "" : "cpus " + container.cpus(),
               container.memory().empty() ? "" : "memory " + memory_phrase(container.memory()),
               devices_phrase(container)},
              "; ");
}

std::string device_phrase(const v1::Device& device) {
  std::vector<std::string> parts = {device.product().empty() ? device.pci_id() : device.product()};
  if (device.gpu().has_memory_bytes()) parts.push_back(format_bytes(device.gpu().memory_bytes()));
  if (device.gpu().health() == "unhealthy")
    parts.push_back("UNHEALTHY: " + device.gpu().health_reason());
  if (device.rdma()) parts.emplace_back("RDMA");
  parts.push_back(join({device.names().begin(), device.names().end()}, " "));
  return join(parts);
}

std::string machine_phrase(const v1::Topology& topology) {
  const auto count = [](int number, std::string_view noun) {
    return count_of(static_cast<std::size_t>(number), noun);
  };
  return join({count(topology.sockets_size(), "socket"),
               count(topology.numa_nodes_size(), "NUMA node"), count(topology.cores_size(), "core"),
               count(cpus_in(topology.online_cpus()).size(), "thread")});
}

}  // namespace berth::render
