#include "agent/plan/kubelet_warnings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "model/kubelet_startup.h"
#include "model/kubelet_validation.h"

namespace berth {
namespace {

// For each hint provider that the containers involve, the number of NUMA nodes whose subsets it
// goes through.
std::vector<int> hint_domains(const KubeletModel& kubelet, const qrm::Machine& machine,
                              const PodSpec& pod, std::span<const ContainerSpec> containers) {
  constexpr int kFirstWithDeviceNodes = 36;
  const KubeletSettings& settings = kubelet.settings;
  const bool merges = settings.topology_policy != "none";
  const bool pins_memory = settings.memory_policy == "Static" &&
                           pod.qos() == QosClass::kGuaranteed && !pod.has_pod_resources;
  std::map<std::string, qrm::Mask> domains;
  for (const ContainerSpec& container : containers) {
    if (merges && settings.cpu_policy == "static" && qrm::guaranteed_cpus(pod, container) > 0)
      domains[std::string(kCpuResource)] = machine.cpu_nodes;
    for (const std::string& resource : container.resources()) {
      if (pins_memory && is_memory_resource(resource)) domains[resource] = machine.all_nodes;
      for (const qrm::Machine::Unit& unit : machine.resource(resource).units) {
        if (merges && unit.plugin_nodes != 0)
          domains[resource] |= kubelet.minor_version() >= kFirstWithDeviceNodes ? unit.plugin_nodes
                                                                                : machine.all_nodes;
      }
    }
  }
  std::vector<int> sizes;
  sizes.reserve(domains.size());
  for (const auto& [resource, nodes] : domains) sizes.push_back(qrm::count(nodes));
  return sizes;
}

double hint_combinations(const KubeletSettings& settings, const std::vector<int>& domains) {
  // single-numa-node drops the wider hints before it combines them.
  const bool combines =
      settings.topology_policy == "best-effort" || settings.topology_policy == "restricted";
  double listed = 0;
  double combined = 1;
  for (const int nodes : domains) {
    listed += std::exp2(nodes) - 1;
    combined *= std::exp2(nodes) - 1;
  }
  return combines ? std::max(listed, combined) : listed;
}

}  // namespace

std::vector<std::string> startup_failures(const KubeletModel& kubelet, const Topology& topology) {
  KubeletSettings settings = kubelet.settings;
  settings.version = fmt::format("v1.{}", kubelet.minor_version());
  std::vector<std::string> sentences = settings_problems(settings, topology);
  for (std::string& problem : sentences)
    problem = fmt::format("A kubelet would not start: {}.", problem);
  return sentences;
}

std::vector<std::string> checkpoints_in_the_way(const KubeletModel& kubelet,
                                                const NodeState& node) {
  std::vector<std::string> sentences;
  const auto examine = [&](const auto& checkpoint, const char* name) {
    if (!checkpoint) return;
    const auto problems = checkpoint_problems(*checkpoint, kubelet.settings, *node.view->topology);
    if (!problems.empty())
      sentences.push_back(fmt::format(
          "With these settings, drain the node and delete the kubelet's {} first, which it would "
          "refuse: {}.",
          name, fmt::join(problems, "; ")));
  };
  examine(node.readings.kubelet->state.cpu_checkpoint, kCpuCheckpointName);
  examine(node.readings.kubelet->state.memory_checkpoint, kMemoryCheckpointName);
  return sentences;
}

std::string slow_admission(const KubeletModel& kubelet, const qrm::Machine& machine,
                           const PodSpec& pod) {
  // Kubelet 1.36 took 3.4 s for 14.6 million, on one thread of an AMD EPYC.
  constexpr double kCombinationsPerSecond = 4.3e6;
  constexpr double kHour = 3600;
  constexpr double kLongSeconds = 60;
  double combinations = 0;
  const std::span<const ContainerSpec> all = pod.containers;
  const std::size_t together = kubelet.settings.topology_scope == "pod" ? all.size() : 1;
  for (std::size_t first = 0; first < all.size(); first += together)
    combinations += hint_combinations(
        kubelet.settings, hint_domains(kubelet, machine, pod, all.subspan(first, together)));
  const double seconds = combinations / kCombinationsPerSecond;
  if (seconds < kLongSeconds) return "";
  return fmt::format(
      "Kubelet 1.{} may take {} over such a pod, and admits no other meanwhile: it goes through up "
      "to {:.0e} combinations of the {} NUMA nodes.",
      kubelet.minor_version(), seconds < kHour ? "minutes" : "hours or longer", combinations,
      machine.nodes.size());
}

std::string unequal_cores(const Topology& topology) {
  const auto [narrowest, widest] = std::ranges::minmax(topology.cores, {}, &CpuSet::size);
  if (narrowest.size() == widest.size()) return "";
  return fmt::format(
      "The cores have unequal numbers of threads, from {} to {}. The kubelet goes by their "
      "average, "
      "so it can split cores, and give a pod a CPU that is reserved or is another pod's. The plan "
      "shows what it would do.",
      narrowest.size(), widest.size());
}

}  // namespace berth
