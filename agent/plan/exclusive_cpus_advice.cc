#include "agent/plan/exclusive_cpus_advice.h"

#include <fmt/format.h>

#include "base/text.h"
#include "qrm/phrases.h"

namespace berth {
namespace {

// What keeps the pod from being Guaranteed: "proxy has no cpu limit".
std::vector<std::string> unguaranteed_parts(const PodSpec& pod) {
  std::vector<std::string> parts;
  for (const ContainerSpec& container : pod.containers) {
    std::vector<std::string> faults;
    for (const std::string_view resource : {kCpuResource, kMemoryResource}) {
      const Quantity limit = amount_of(container.limits, resource);
      if (limit.is_zero())
        faults.push_back(fmt::format("no {} limit", resource));
      else if (limit != container.request(resource))
        faults.push_back(fmt::format("a {} request below its limit", resource));
    }
    if (!faults.empty()) parts.push_back(container.name + " has " + qrm::list_phrase(faults));
  }
  return parts;
}

}  // namespace

std::string why_no_exclusive_cpus(const PodSpec& pod, const qrm::Decision& decision,
                                  const qrm::Section& section) {
  std::vector<std::string> names;
  bool rule_decides = false;
  for (std::size_t i = 0; i < decision.allocations.size(); ++i) {
    const ContainerSpec& container = pod.containers[i];
    const Quantity request = container.request(kCpuResource);
    if (request.is_zero() || !request.is_whole() || !decision.allocations[i].cpus.empty()) continue;
    names.push_back(container.name);
    rule_decides =
        rule_decides || qrm::apply_rules(section.rules, pod, container).treatment.cpu_class;
  }
  const Quantity own =
      amount_of(pod.pod_requests.empty() ? pod.pod_limits : pod.pod_requests, kCpuResource);
  if (names.empty() && (own.is_zero() || !own.is_whole())) return "";

  std::string text = fmt::format(
      " {} asks for whole CPUs, and gets none of its own.",
      names.empty() ? "The pod"
                    : (names.size() > 1 ? "Each of " : "Container ") + name_some(names));
  const std::size_t opening = text.size();
  const auto policy = section.options.find("cpu_policy");
  if (policy != section.options.end() && policy->second == "none")
    text +=
        " The CPU manager's policy is none: set cpuManagerPolicy to static, or let Berth enforce.";
  if (!rule_decides && pod.has_pod_resources)
    text +=
        " A pod with pod-level resources gets none: set requests and limits only on its "
        "containers.";
  else if (!rule_decides && pod.qos() != QosClass::kGuaranteed)
    text += fmt::format(
        " The pod is Burstable, since {}. To make it Guaranteed, give every container limits of "
        "cpu "
        "and memory that equal its requests.",
        name_some(unguaranteed_parts(pod)));
  if (text.size() == opening)
    text +=
        " The policy puts it in a shared pool: give it the class dedicated_cores, by a rule or an "
        "annotation that a rule allows.";
  return text;
}

}  // namespace berth
