#include "agent/publish/topology_content.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "agent/allocate/inventory.h"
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

bool is_empty_zone(const json& resources) {
  return std::all_of(resources.begin(), resources.end(),
                     [](const json& resource) { return resource.at("capacity") == "0"; });
}

json zones_of(const qrm::Engine& engine, const qrm::State& state, bool is_berths, bool compact) {
  const qrm::Machine& machine = engine.machine();
  json zones = json::array();
  std::vector<int> positions;
  for (const int position : qrm::Bits{machine.all_nodes}) {
    json resources = resources_of(engine, state, position, is_berths);
    if (compact && is_empty_zone(resources)) continue;
    const int id = compact ? static_cast<int>(positions.size()) : machine.nodes[position].id;
    positions.push_back(position);
    zones.push_back(
        {{"name", zone_name(id)}, {"type", "Node"}, {"resources", std::move(resources)}});
  }
  for (std::size_t from = 0; from < positions.size(); ++from) {
    for (std::size_t to = 0; to < positions.size(); ++to)
      zones[from]["costs"].push_back(
          {{"name", zones[to].at("name")},
           {"value", machine.nodes[positions[from]].distances[positions[to]]}});
  }
  return zones;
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

std::vector<std::string> topology_warnings(const json& content, const Config& config) {
  std::vector<std::string> warnings;
  const json& zones = content.at("zones");
  // The zones are sorted by id.
  if (zones.back().at("name") != zone_name(static_cast<int>(zones.size()) - 1))
    warnings.emplace_back(
        "this node's NUMA ids have gaps, and such zones can crash the topology-aware scheduler; "
        "set compact_zones");
  else if (std::any_of(zones.begin(), zones.end(),
                       [](const json& zone) { return is_empty_zone(zone.at("resources")); }))
    warnings.emplace_back(
        "this node has empty NUMA nodes, and each such zone doubles the search of the scheduler's "
        "LeastNUMANodes; set compact_zones");
  const json& attributes = content.at("attributes");
  if (config.published_topology_policy == "auto" &&
      std::none_of(attributes.begin(), attributes.end(), [](const json& attribute) {
        return attribute.at("name") == "topologyManagerPolicy";
      }))
    warnings.emplace_back(
        "the kubelet's topology policy is unknown, so the scheduler takes it for none and filters "
        "nothing; let Berth read the kubelet's config, or set published_topology_policy");
  return warnings;
}

absl::StatusOr<json> topology_content(const NodeState& node, const Config& config) {
  const NodeView& view = *node.view;
  ASSIGN_OR_RETURN(const PolicyInForce policy, policy_in_force(node, config));
  ASSIGN_OR_RETURN(const qrm::Engine engine, qrm::Engine::make(policy.section, view.topology,
                                                               inventory_of(view, policy.kubelet)));
  const qrm::State state = holdings(node, engine.machine());

  json content = {{"attributes", json::array()}};
  content["zones"] = zones_of(engine, state, policy.is_berths, config.compact_zones);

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
