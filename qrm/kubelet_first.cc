#include "qrm/kubelet_first.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"

namespace berth::qrm {
namespace {

void add_sentence(const std::string& sentence, Decision& decision) {
  decision.explanation += ' ' + sentence;
  decision.notes.push_back(sentence);
}

// For a container that holds tokens and gets no CPUs. `chosen` is what the kubelet has given it.
void keep_promise(const Engine& berth, const Allocation& chosen, State& state) {
  CpuCounts tokens;
  for (const AllocatedDevice& device : chosen.devices) {
    if (is_cpu_token(device.ref) && chosen.role != Role::kInit) ++tokens[device.ref.nodes.first()];
  }
  state.withheld |= state.set_aside(berth.machine(), berth.with_idle_siblings(tokens));
}

}  // namespace

absl::StatusOr<KubeletFirst> KubeletFirst::make(Section kubelet,
                                                std::shared_ptr<const Topology> topology,
                                                Inventory inventory,
                                                const std::string& cpu_resource) {
  // Its memory manager goes off together with its CPU manager, whose options then count for
  // nothing.
  if (std::exchange(kubelet.options["cpu_policy"], "none") != "none")
    kubelet.options["memory_policy"] = "None";
  std::erase_if(kubelet.options, [](const auto& option) {
    return !option.first.ends_with("_policy") && option.first != "topology_scope" &&
           option.first != "kubelet_version" && option.first != "prefer_closest_numa_nodes";
  });
  const bool aligns =
      Options(find_policy(kubelet.policy)->options, kubelet.options).text("topology_policy") !=
      "none";
  // The kubelet's managers know nothing of claimed devices.
  std::erase_if(inventory.devices, [](const DeviceRef& device) { return device.from_dra; });
  for (const CpuToken& token : cpu_resource.empty() ? CpuTokens() : cpu_tokens_of(*topology))
    inventory.devices.push_back({.resource = cpu_resource,
                                 .id = token.str(),
                                 .plugin_nodes = {token.node},
                                 .nodes = {token.node}});
  ASSIGN_OR_RETURN(Engine engine,
                   Engine::make(std::move(kubelet), std::move(topology), std::move(inventory)));
  return KubeletFirst(std::move(engine), cpu_resource, aligns);
}

// The kubelet knows nothing of Berth's CPUs. It sees devices that are taken, and a free token for
// each CPU that Berth could still give.
State KubeletFirst::as_the_kubelet_sees(const Engine& berth, const State& state) const {
  Allocation taken{.allocated_by = AllocatedBy::kKubelet};
  for (const Allocation& allocation : state.allocations) {
    std::ranges::copy_if(allocation.devices, std::back_inserter(taken.devices),
                         [](const AllocatedDevice& device) { return !is_cpu_token(device.ref); });
  }
  CpuCounts free = berth.free_cpus(state);
  for (const Machine::Unit& unit : machine().resource(cpu_resource_).units) {
    if (free[unit.device.nodes.first()]-- <= 0) taken.devices.push_back({.ref = unit.device});
  }
  return {.allocations = {std::move(taken)}, .memory = state.memory};
}

// Empty if the kubelet aligns the pod's devices with free CPUs.
std::string KubeletFirst::why_not_steered(const PodSpec& pod) const {
  if (!aligns_) return "its topology policy is none, so that it cannot be steered";
  if (cpu_resource_.empty()) return "Berth's cpu_resource is not set, which would steer it";
  for (const ContainerSpec& container : pod.containers) {
    for (const std::string& resource : container.resources()) {
      const std::vector<Machine::Unit>& units = machine().resource(resource).units;
      if (units.empty() || resource == cpu_resource_) continue;
      if (container.request(cpu_resource_).is_zero())
        return fmt::format("{} does not request {}", container.name, cpu_resource_);
      if (std::ranges::count(units, Mask{0}, &Machine::Unit::plugin_nodes) > 0)
        return fmt::format("the plugin of {} reports no NUMA nodes", resource);
    }
  }
  return "";
}

Decision KubeletFirst::plan(const Engine& berth, const PodSpec& pod, State& state,
                            Plugins* plugins) const {
  State kubelets = as_the_kubelet_sees(berth, state);
  Decision chosen = kubelet_.plan(pod, kubelets);
  if (!chosen.admitted) return chosen;

  PodSpec admitted = pod;
  bool has_devices = false;
  bool kubelet_pins_memory = false;
  for (std::size_t i = 0; i < admitted.containers.size(); ++i) {
    ContainerSpec& container = admitted.containers[i];
    for (const AllocatedDevice& device : chosen.allocations[i].devices) {
      if (device.ref.resource != cpu_resource_)
        container.given_devices[device.ref.resource].insert(device.ref.id);
      else if (aligns_)
        ++container.steered_to[device.ref.nodes.first()];
    }
    has_devices = has_devices || !container.given_devices.empty();
    if (chosen.allocations[i].mems.empty()) continue;
    container.memory_unknown = "the kubelet's memory policy is not None";
    kubelet_pins_memory = true;
  }

  Decision decision = berth.plan(admitted, state, plugins);
  if (decision.admitted && kubelet_pins_memory) state.memory = std::move(kubelets.memory);
  for (std::size_t i = 0; i < decision.allocations.size(); ++i) {
    if (decision.allocations[i].cpus.empty()) keep_promise(berth, chosen.allocations[i], state);
  }
  decision.certain = decision.certain && chosen.certain;
  for (const std::string& note : chosen.notes) {
    if (!chosen.certain) add_sentence(note, decision);
  }
  if (const std::string why = why_not_steered(pod);
      !why.empty() && has_devices &&
      (!decision.admitted || has_distant_device(berth.machine(), decision)))
    add_sentence("The kubelet chooses its devices without regard to free CPUs: " + why + '.',
                 decision);
  if (!decision.admitted)
    add_sentence(decision.must_place
                     ? "The kubelet admits it all the same, and it stays in CreateContainerError."
                     : "The kubelet admits it all the same, and it runs on the shared pool.",
                 decision);
  return decision;
}

bool KubeletFirst::keep_devices(const Engine& berth, const PodSpec& pod, State& state) const {
  State kubelets = as_the_kubelet_sees(berth, state);
  const Decision decision = kubelet_.plan(pod, kubelets);
  for (const Allocation& chosen : decision.allocations) {
    keep_promise(berth, chosen, state);
    state.allocations.push_back({.owner = chosen.owner,
                                 .allocated_by = AllocatedBy::kPlan,
                                 .role = chosen.role,
                                 .requests = chosen.requests,
                                 .devices = chosen.devices});
  }
  return decision.admitted;
}

bool has_distant_device(const Machine& machine, const Decision& decision) {
  const Topology& topology = *machine.topology;
  return std::ranges::any_of(decision.allocations, [&](const Allocation& allocation) {
    const NodeSet near = topology.nodes_of(allocation.cpus);
    return std::ranges::any_of(allocation.devices, [&](const AllocatedDevice& device) {
      const NodeSet homes = topology.home_nodes(device.ref.nodes);
      return !near.empty() && !homes.empty() && !homes.intersects(near);
    });
  });
}

}  // namespace berth::qrm
