#include "agent/publish/topology_content.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "agent/plan/in_force.h"
#include "base/status.h"

namespace berth::publish {
namespace {

using nlohmann::json;

std::string zone_name(int id) { return fmt::format("node-{}", id); }

json amounts(std::string_view resource, std::uint64_t capacity, std::uint64_t allocatable,
             std::uint64_t available) {
  return {{"name", resource},
          {"capacity", std::to_string(capacity)},
          {"allocatable", std::to_string(allocatable)},
          {"available", std::to_string(available)}};
}

// CPUs and memory are there even if nothing pins them: the scheduler refuses a node without them.
json resources_of(const qrm::Engine& engine, const qrm::State& state, int position,
                  bool is_berths) {
  const qrm::Machine& machine = engine.machine();
  const NumaNode& node = machine.topology->nodes[position];
  // Berth may keep siblings idle, or CPUs for its pools.
  qrm::Room room = is_berths ? engine.policy().room(machine, state, position) : qrm::Room();
  room.try_emplace(std::string(kCpuResource), (node.cpus & state.grantable_cpus(machine)).size());
  json list =
      json::array({amounts(kCpuResource, node.cpus.size(), (node.cpus - machine.reserved).size(),
                           room.at(std::string(kCpuResource)))});
  for (const auto& [type, bytes] : node.memory)
    list.push_back(amounts(type, bytes, machine.allocatable(position, type),
                           state.free_memory(machine, position, type)));

  // The kubelet trusts the NUMA nodes that the device plugin reports, right or wrong.
  const auto is_here = [&](const qrm::Machine::Unit& unit) {
    return qrm::has(unit.plugin_nodes, position);
  };
  for (const auto& [name, resource] : machine.resources) {
    const auto all = std::ranges::count_if(resource.units, is_here);
    if (all == 0 || !is_device_resource(name)) continue;
    const auto healthy = std::ranges::count_if(
        resource.units, [&](const auto& unit) { return is_here(unit) && unit.device.healthy; });
    const auto free = std::ranges::count_if(state.free_units(machine, name),
                                            [&](const auto* unit) { return is_here(*unit); });
    list.push_back(amounts(name, all, healthy, free));
  }
  return list;
}

bool has_exclusive_resources(const PodView& pod) {
  return !pod.pod_level.cpus.empty() ||
         std::ranges::any_of(pod.containers, [](const ContainerView& container) {
           return container.pinned() ||
                  std::ranges::any_of(container.devices, [](const DeviceRef& device) {
                    return !device.plugin_nodes.empty();
                  });
         });
}

// Nothing is said of a policy that is unknown.
std::map<std::string, std::string> policy_attributes(const NodeView& view,
                                                     const PolicyInForce& policy,
                                                     const Config& config) {
  const KubeletSettings& kubelet = view.kubelet.settings;
  std::optional<std::string> name = kubelet.topology_policy;
  std::optional<std::string> scope = kubelet.topology_scope;
  if (policy.is_berths && policy.section.policy == "static") {
    const qrm::Options options(qrm::find_policy("static")->options, policy.section.options);
    if (options.text("topology_policy") != "numeric") name = options.text("topology_policy");
    scope = "container";  // The runtime shows Berth one container at a time.
  }
  if (config.published_topology_policy != "auto") name = config.published_topology_policy;

  std::map<std::string, std::string> attributes;
  if (name)
    attributes = {{"topologyManagerPolicy", *name},
                  {"topologyManagerScope", scope.value_or("container")}};
  const PolicyOptions options = kubelet.topology_options.value_or(PolicyOptions());
  if (const auto most = options.find("max-allowable-numa-nodes"); most != options.end())
    attributes["topologyManagerMaxNUMANodes"] = most->second;
  return attributes;
}

}  // namespace

std::string pod_fingerprint(const std::vector<const PodView*>& pods) {
  std::vector<std::uint64_t> hashes;
  hashes.reserve(pods.size());
  for (const PodView* pod : pods) {
    const std::uint64_t seed =
        XXH64(pod->ref.namespace_name.data(), pod->ref.namespace_name.size(), 0);
    hashes.push_back(XXH64(pod->ref.name.data(), pod->ref.name.size(), seed));
  }
  std::ranges::sort(hashes);
  std::string bytes;
  for (const std::uint64_t hash : hashes) {
    for (unsigned shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(hash >> shift);
  }
  return fmt::format("pfp0v001{:016x}", XXH64(bytes.data(), bytes.size(), 0));
}

absl::StatusOr<json> topology_content(const NodeState& node, const Config& config) {
  const NodeView& view = *node.view;
  ASSIGN_OR_RETURN(const PolicyInForce policy, policy_in_force(node, config));
  ASSIGN_OR_RETURN(const qrm::Engine engine,
                   qrm::Engine::make(policy.section, view.topology, policy.inventory));
  const qrm::State state = holdings(node, engine.machine());

  json content = {{"zones", json::array()}, {"attributes", json::array()}};
  for (const int position : qrm::Bits{engine.machine().all_nodes}) {
    const qrm::Machine::Node& numa = engine.machine().nodes[position];
    json costs = json::array();
    for (const int other : qrm::Bits{engine.machine().all_nodes})
      costs.push_back({{"name", zone_name(engine.machine().nodes[other].id)},
                       {"value", numa.distances[other]}});
    content["zones"].push_back(
        {{"name", zone_name(numa.id)},
         {"type", "Node"},
         {"costs", std::move(costs)},
         {"resources", resources_of(engine, state, position, policy.is_berths)}});
  }

  std::vector<const PodView*> pods;
  for (const PodView& pod : view.pods) {
    if (pod.listed && pod.is_active() &&
        (config.fingerprint_method == "all" || has_exclusive_resources(pod)))
      pods.push_back(&pod);
  }
  auto attributes = policy_attributes(view, policy, config);
  attributes["nodeTopologyPodsFingerprint"] = pod_fingerprint(pods);
  attributes["nodeTopologyPodsFingerprintMethod"] = config.fingerprint_method;
  for (const auto& [name, value] : attributes)
    content["attributes"].push_back({{"name", name}, {"value", value}});
  return content;
}

}  // namespace berth::publish
