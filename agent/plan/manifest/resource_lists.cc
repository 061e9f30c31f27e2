#include "agent/plan/manifest/resource_lists.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/topology.h"

namespace berth {
namespace {

constexpr std::string_view kHugepages = "hugepages-";

bool is_hugepages(const Resources::value_type& entry) {
  return entry.first.starts_with(kHugepages);
}

// Gives a hugepage size the spelling that the kubelet has for it.
std::string resource_name(const Fields& mapping, const std::string& key, Quantity amount) {
  if (key.starts_with(kHugepages)) {
    const auto page = Quantity::parse(std::string_view(key).substr(kHugepages.size()));
    if (!mapping.file().check(mapping[key], page.status())) return printable(key);
    if (page->is_zero() || amount.rounded_up() % page->rounded_up() != 0)
      mapping.complain(key,
                       fmt::format("{}: {} is not a whole number of pages", key, amount.str()));
    return hugepage_resource(page->rounded_up());
  }
  const Names known = {kCpuResource, kMemoryResource, kStorageResource, "hugepages-2Mi",
                       "nvidia.com/gpu"};
  if (key.find('/') == std::string::npos && std::ranges::count(known, key) == 0)
    mapping.complain(key, unknown_name("resource", key, known));
  static const Pattern kQualifiedName = *Pattern::compile(
      "([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?");
  if (key.find('/') != std::string::npos && !kQualifiedName.matches(key))
    mapping.complain(key, fmt::format("'{}' is no resource's name", excerpt(key)));
  if (is_device_resource(key) && key.starts_with("requests."))
    mapping.complain(key, excerpt(key) + ": only a ResourceQuota names resources so");
  return printable(key);
}

Resources read_list(const Fields& mapping, const Resources* limits) {
  Resources amounts;
  for (const std::string& key : mapping.keys()) {
    const auto amount = Quantity::parse(mapping.text(key, "0"));
    if (!mapping.file().check(mapping[key], amount.status())) continue;
    const std::string name = resource_name(mapping, key, *amount);
    amounts[name] = *amount;
    // These cannot be overcommitted.
    const bool exact = is_device_resource(name) || name.starts_with(kHugepages);
    if (exact && !amount->is_whole())
      mapping.complain(key, fmt::format("{}: {} is not a whole number", name, amount->str()));
    if (limits == nullptr) continue;
    const auto limit = limits->find(name);
    if (exact && (limit == limits->end() || limit->second != *amount)) {
      mapping.complain(key, name + ": needs a limit that equals its request");
    } else if (limit != limits->end() && *amount > limit->second) {
      mapping.complain(key, fmt::format("{}: the request of {} is above the limit of {}", name,
                                        amount->str(), limit->second.str()));
    }
  }
  return amounts;
}

// `inherited` is what stands in for requests that are not given.
void read_both(const Fields& resources, const Resources& inherited, Resources& requests,
               Resources& limits) {
  limits = read_list(resources.at("limits"), nullptr);
  requests = read_list(resources.at("requests"), &limits);
  const auto names = [&](std::string_view resource) {
    return requests.contains(resource) || limits.contains(resource) || inherited.contains(resource);
  };
  if (std::ranges::any_of(limits, is_hugepages) && !names(kCpuResource) && !names(kMemoryResource))
    resources.complain("limits",
                       "hugepages need a request or a limit of cpu or memory beside them");
}

}  // namespace

Resources read_amounts(const Fields& mapping) { return read_list(mapping, nullptr); }

void read_container_resources(const Fields& resources, ContainerSpec& container) {
  read_both(resources, {}, container.requests, container.limits);
}

void read_pod_level_resources(const Fields& resources, PodSpec& pod) {
  const Resources needed = pod.container_requests();
  read_both(resources, needed, pod.pod_requests, pod.pod_limits);
  for (const auto& [key, amounts] :
       {std::pair("requests", &pod.pod_requests), {"limits", &pod.pod_limits}}) {
    for (const auto& [name, amount] : *amounts) {
      if (name != kCpuResource && !is_memory_resource(name))
        resources.complain(key,
                           name + ": a pod as a whole can have only cpu, memory and hugepages");
      if (amount < amount_of(needed, name))
        resources.complain(
            key, fmt::format("{}: the pod's {} is below the {} that its containers request", name,
                             amount.str(), amount_of(needed, name).str()));
    }
  }
  for (const ContainerSpec& container : pod.containers) {
    for (const auto& [name, limit] : pod.pod_limits) {
      if (container.role == Role::kApp && amount_of(container.limits, name) > limit)
        resources.complain("limits", fmt::format("{}: the pod's limit of {} is below that of {}",
                                                 name, limit.str(), excerpt(container.name)));
    }
  }
}

}  // namespace berth
