#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "render/layout.h"
#include "render/phrases.h"
#include "render/text.h"

namespace berth::render {
namespace {

std::string why_shared(const v1::Kubelet& kubelet, const v1::Pod& pod,
                       const v1::Container& container) {
  if (!pod.cpus().empty()) return "It runs within its pod's allocation, CPUs " + pod.cpus() + '.';
  if (!kubelet.has_cpu_policy())
    return "The kubelet has given it no CPUs of its own, and its CPU policy is unknown.";
  if (kubelet.cpu_policy() != "static")
    return "It may use any CPU: the kubelet's CPU policy is " + kubelet.cpu_policy() + '.';
  if (!container.listed())
    return "It is an init or ephemeral container, whose CPUs the kubelet does not list.";
  const std::string pool = "It is on the kubelet's shared pool" +
                           (kubelet.has_shared_cpus() ? ", CPUs " + kubelet.shared_cpus() : "");
  if (!pod.has_qos_class())
    return pool + ": only a whole number of CPUs in a Guaranteed pod is exclusive.";
  return pool + (pod.qos_class() == "Guaranteed"
                     ? ": it does not request a whole number of CPUs."
                     : ": its pod is " + pod.qos_class() + ", not Guaranteed.");
}

std::string why_there(const v1::Kubelet& kubelet, const v1::Container& container) {
  if (!kubelet.has_topology_policy()) return "The kubelet's topology policy is unknown.";
  const std::string& policy = kubelet.topology_policy();
  if (policy == "none")
    return "Topology policy none lets CPUs, memory and devices be chosen each by itself.";
  const std::string whose = kubelet.topology_scope() == "pod" ? "its whole pod" : "it";
  if (policy == "best-effort")
    return "Topology policy best-effort took the fewest NUMA nodes that had room for " + whose +
           " at admission, or else what was left.";
  return fmt::format(
      "Topology policy {} admitted {} because {} had room.", policy, whose,
      container.numa_nodes_size() > 1 ? "as few NUMA nodes as could hold it" : "one NUMA node");
}

void add_who_chose_devices(const v1::Container& container, std::vector<std::string>& sentences) {
  v1::Container by_kubelet;
  v1::Container by_scheduler;
  for (const v1::PluginDevice& device : container.devices())
    *(device.has_claim() ? by_scheduler : by_kubelet).add_devices() = device;
  if (!by_kubelet.devices().empty())
    sentences.push_back("The kubelet chose its devices: " + devices_phrase(by_kubelet) + '.');
  if (!by_scheduler.devices().empty())
    sentences.push_back(
        "The scheduler chose its claimed devices, which the kubelet does not align: " +
        devices_phrase(by_scheduler) + '.');
}

std::string explain(const v1::Node& node, const v1::Pod& pod, const v1::Container& container) {
  const v1::Kubelet& kubelet = node.kubelet();
  const v1::Enforcement& enforcement = node.enforcement();
  std::vector<std::string> sentences;
  if (container.leftover_pin()) {
    sentences.push_back(fmt::format(
        "Berth pinned it to {} while enforcing, and no longer enforces here. The pin stays until "
        "the container restarts, or until berth release {} is run.",
        container.cpus().empty() ? "a shared pool" : name_cpus(cpus_in(container.cpus())),
        subject(pod.namespace_(), pod.name())));
  } else if (container.has_decision() && enforcement.mode() == "enforce") {
    sentences.push_back(fmt::format("Berth's policy {} gave it {}", enforcement.policy(),
                                    container.decision().explanation()));
  } else if (container.origin() == "dra") {
    sentences.push_back(fmt::format("The DRA driver dra.cpu gave it {} on NUMA node {}.",
                                    name_cpus(cpus_in(container.cpus())),
                                    node_list(container.numa_nodes())));
  } else if (container.cpus().empty()) {
    sentences.push_back(why_shared(kubelet, pod, container));
  } else {
    sentences.push_back(fmt::format(
        "The kubelet gave it {} on NUMA node {}, as it requests a whole number of CPUs in a "
        "Guaranteed pod.",
        name_cpus(cpus_in(container.cpus())), node_list(container.numa_nodes())));
    sentences.push_back(why_there(kubelet, container));
  }
  if (!container.memory().empty() && container.origin() == "kubelet")
    sentences.push_back("The kubelet pinned its memory: " + memory_phrase(container.memory()) +
                        '.');
  add_who_chose_devices(container, sentences);
  if (container.has_alignment()) {
    const std::string& alignment = container.alignment();
    sentences.emplace_back(alignment == "none"
                               ? "What it holds spans sockets."
                               : "All that it holds is on one " +
                                     std::string(alignment == "numa" ? "NUMA node." : "socket."));
  }
  if (container.has_effective_cpus())
    sentences.push_back(fmt::format("Its cgroup has CPUs {}, and memory on {}.",
                                    container.effective_cpus(), effective_mems_phrase(container)));
  if (container.has_decision() && enforcement.mode() == "dry-run")
    sentences.push_back(fmt::format("Policy {} would give it {}", enforcement.policy(),
                                    container.decision().explanation()));
  return printable(join(sentences, " "));
}

}  // namespace

v1::Explanation explain_pod(const v1::Node& node, const v1::Pod& pod) {
  v1::Explanation explanation;
  *explanation.mutable_pod() = pod;
  for (const v1::Container& container : pod.containers())
    (*explanation.mutable_containers())[container.name()] = explain(node, pod, container);
  for (const v1::Finding& finding : node.findings()) {
    if (finding.pod() == pod.name() && finding.namespace_() == pod.namespace_())
      *explanation.add_findings() = finding;
  }
  for (const v1::ContainerNoise& one : node.noise().containers()) {
    if (one.pod() == pod.name() && one.namespace_() == pod.namespace_())
      *explanation.add_noise() = one;
  }
  return explanation;
}

std::string explanation(const v1::Explanation& message, bool colour) {
  const v1::Pod& pod = message.pod();
  std::string out = paragraph("", join({subject(pod.namespace_(), pod.name()), pod.qos_class(),
                                        pod.state() == "unknown" ? "" : pod.state()}));
  if (!pod.init_cpus().empty())
    out += paragraph(
        "  ", "The kubelet still holds CPUs " + pod.init_cpus() + " for its init containers.");
  for (const v1::Container& container : pod.containers())
    out += '\n' + paragraph("", container.name()) +
           paragraph("  ", message.containers().at(container.name()));
  for (const v1::ContainerNoise& one : message.noise()) out += "\nNoise on " + container_noise(one);
  v1::Node about;
  *about.mutable_findings() = message.findings();
  return out + '\n' + findings(about, colour);
}

}  // namespace berth::render
