#include "qrm/node_allocatable.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "qrm/phrases.h"

namespace berth::qrm {

MaybeRefusal NodeAllocatable::check(const PodSpec& pod, const Machine& machine) const {
  if (!has_room_for_a_pod())
    return Refusal(
        "OutOfpods",
        fmt::format("is one too many: the kubelet's maxPods and podsPerCore allow {}",
                    count_of(amount_of(allocatable, kPodsResource).rounded_up(), "pod")));
  const Resources wanted = pod.effective_requests();
  // The kubelet gives the first shortage as the reason, in this order.
  std::vector<std::string_view> resources = {kCpuResource, kMemoryResource, kStorageResource};
  for (const auto& [resource, amount] : wanted) resources.push_back(resource);
  for (const std::string_view resource : resources) {
    const Quantity amount = amount_of(wanted, resource);
    // A size of hugepages that the Node does not list is one that it has none of.
    const bool is_judged = allocatable.contains(resource) || resource.starts_with("hugepages-");
    if (!is_judged || amount <= left(resource)) continue;
    const bool look_alike = quantity_phrase(machine, resource, amount) ==
                            quantity_phrase(machine, resource, left(resource));
    return Refusal(
        fmt::format("OutOf{}", resource),
        fmt::format("requests {}{}, and the node has {}{} left to request{}",
                    quantity_phrase(machine, resource, amount),
                    pod.overhead.contains(resource) ? " with its overhead" : "",
                    requested_is_whole ? "" : "at most ",
                    quantity_phrase(machine, resource, left(resource)),
                    look_alike ? fmt::format(", which is {} less",
                                             format_bytes((amount - left(resource)).rounded_up()))
                               : ""));
  }
  return std::nullopt;
}

void NodeAllocatable::add(const PodSpec& pod) {
  Resources wanted = pod.effective_requests();
  wanted[std::string(kPodsResource)] = Quantity(1);
  for (const auto& [resource, amount] : wanted) requested[resource] = requested[resource] + amount;
}

}  // namespace berth::qrm
