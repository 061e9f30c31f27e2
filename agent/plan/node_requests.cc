#include "agent/plan/node_requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

// Null unless the Node's status holds for this plan.
const Resources* posted_allocatable(const NodeState& node, const KubeletModel& kubelet) {
  const ApiNode* known = node.api_node();
  return known != nullptr && !known->allocatable.empty() && !kubelet.changes_allocatable
             ? &known->allocatable
             : nullptr;
}

Quantity allocatable_cpu(const Topology& topology, const KubeletModel& kubelet,
                         const qrm::Inventory& inventory) {
  // If only an amount is reserved, the kubelet picks that many CPUs, rounded up.
  const Quantity amount = kubelet.settings.reserved_amount(kCpuResource);
  const Quantity listed(inventory.reserved_cpus.size());
  const bool picked =
      listed.is_zero() || (!kubelet.lists_reserved_cpus && listed == Quantity(amount.rounded_up()));
  return Quantity(topology.online.size()) - (picked ? amount : listed);
}

// The Static policy's reservation must equal the sum of the others, and may be all that is known.
bool memory_manager_tells(const NodeView& view, const KubeletSettings& settings) {
  return settings.memory_policy == "Static" &&
         (offers_memory(view) || (settings.reserved_memory && !settings.reserved_memory->empty()));
}

void add_allocatable_memory(const NodeView& view, const KubeletSettings& settings,
                            const qrm::Inventory& inventory, Resources& allocatable) {
  MemoryAmounts capacity = view.topology->total_memory();
  const std::string memory(kMemoryResource);
  if (memory_manager_tells(view, settings)) {
    for (const auto& [node, amounts] : inventory.memory) {
      for (const auto& [type, bytes] : amounts)
        allocatable[type] = allocatable[type] + Quantity(bytes);
    }
  } else {
    Quantity kept =
        settings.reserved_amount(memory) + settings.eviction_threshold(capacity[memory]);
    for (const auto& [type, bytes] : capacity) {
      allocatable[type] = Quantity(bytes);
      if (type != memory) kept = kept + Quantity(bytes);
    }
    allocatable[memory] = allocatable[memory] - kept;
  }
  // A topology from a file may not tell the sizes.
  if (capacity[memory] == 0 && !offers_memory(view)) allocatable.erase(memory);
}

Quantity allocatable_pods(const Topology& topology, const KubeletSettings& settings) {
  const auto number = [](const std::optional<std::string>& text) {
    return std::uint64_t{parse_number<std::uint32_t>(text.value_or("")).value_or(0)};
  };
  const std::uint64_t most =
      number(settings.max_pods) > 0 ? number(settings.max_pods) : kDefaultMaxPods;
  // The kubelet counts every thread as a core here.
  const std::uint64_t by_cores = number(settings.pods_per_core) * topology.online.size();
  return Quantity(by_cores > 0 ? std::min(most, by_cores) : most);
}

// The active pods that the API source does not describe: all of them, if it is off.
std::set<PodName> undescribed_pods(const NodeState& node) {
  std::set<PodName> names;
  for (const PodView& pod : node.view->pods) {
    if (pod.is_active() && pod.listed) names.insert(name_of_pod(pod));
  }
  if (!node.readings.api) return names;
  for (const ApiPod& pod : node.readings.api->pods) names.erase(name_of_pod(pod.spec));
  return names;
}

std::map<std::string_view, int> unseen_requests(const NodeState& node, const qrm::State& held) {
  std::set<std::pair<std::string, std::string_view>> seen;
  for (const Allocation& allocation : held.allocations) {
    for (const auto& [resource, amount] : allocation.requests) {
      if (!amount.is_zero()) seen.emplace(allocation.owner.str(), resource);
    }
  }
  const std::set<PodName> undescribed = undescribed_pods(node);
  std::map<std::string_view, int> unseen;
  for_each_container(*node.view, [&](const PodView& pod, const ContainerView& container) {
    if (!undescribed.contains(name_of_pod(pod)) || pod.qos_class == name_of(QosClass::kBestEffort))
      return;
    for (const std::string_view resource : {kCpuResource, kMemoryResource}) {
      if (!seen.contains({ref_of(pod, &container).str(), resource})) ++unseen[resource];
    }
  });
  return unseen;
}

}  // namespace

qrm::NodeAllocatable node_allocatable(const NodeState& node, const KubeletModel& kubelet,
                                      const qrm::Inventory& inventory, const qrm::State& held) {
  const NodeView& view = *node.view;
  qrm::NodeAllocatable result{.requested_is_whole = unseen_requests(node, held).empty()};
  Resources& allocatable = result.allocatable;
  if (node.api_node() != nullptr) allocatable = node.api_node()->allocatable;
  // The device manager's own count is newer than the Node's.
  for (const DeviceRef& device : inventory.devices) allocatable.erase(device.resource);
  // Devices that come through DRA leave a zero behind, which extended_resources.h judges.
  std::erase_if(allocatable, [](const auto& entry) {
    return is_device_resource(entry.first) && entry.second.is_zero();
  });
  if (posted_allocatable(node, kubelet) == nullptr) {
    std::erase_if(allocatable, [](const auto& entry) { return is_memory_resource(entry.first); });
    allocatable[std::string(kCpuResource)] = allocatable_cpu(*view.topology, kubelet, inventory);
    allocatable[std::string(kPodsResource)] = allocatable_pods(*view.topology, kubelet.settings);
    add_allocatable_memory(view, kubelet.settings, inventory, allocatable);
  }

  const std::set<PodName> undescribed = undescribed_pods(node);
  result.requested[std::string(kPodsResource)] = Quantity(undescribed.size());
  for (const Allocation& allocation : held.allocations) {
    if (allocation.role == Role::kInit ||
        !undescribed.contains(allocation.owner.pod.qualified_name()))
      continue;
    for (const auto& [resource, amount] : allocation.requests)
      result.requested[resource] = result.requested[resource] + amount;
  }
  if (!node.readings.api) return result;
  for (const ApiPod& pod : node.readings.api->pods) result.add(pod.spec);
  return result;
}

UnknownRequests::UnknownRequests(const NodeState& node, const KubeletModel& kubelet,
                                 const qrm::State& held, qrm::NodeAllocatable before)
    : before_(std::move(before)),
      unseen_(unseen_requests(node, held)),
      threshold_is_assumed_(posted_allocatable(node, kubelet) == nullptr &&
                            !kubelet.settings.is_complete && !kubelet.settings.eviction_hard &&
                            !memory_manager_tells(*node.view, kubelet.settings)) {}

void UnknownRequests::add_not_judged(const PodSpec& pod, const qrm::NodeAllocatable& after,
                                     std::vector<std::string>& not_judged) const {
  const Resources wanted = pod.effective_requests();
  const auto leaves_under = [&](std::string_view resource, std::uint64_t parts) {
    return wanted.contains(resource) &&
           after.left(resource).milli() < before_.left(resource).milli() / parts;
  };
  // The unseen containers are taken to request up to half of what is left, or this much each.
  const auto may_be_short = [&](const auto& unseen) {
    const auto& [resource, containers] = unseen;
    const Quantity each = *Quantity::parse(resource == kCpuResource ? "250m" : "512Mi");
    return leaves_under(resource, 2) ||
           (wanted.contains(resource) && after.allocatable.contains(resource) &&
            after.left(resource).milli() / containers < each.milli());
  };
  if (std::ranges::any_of(unseen_, may_be_short))
    not_judged.emplace_back(
        "whether it fits beside the requests of running pods that are not pinned, which takes "
        "watch_api");
  if (threshold_is_assumed_ && leaves_under(kMemoryResource, 10))
    not_judged.emplace_back(
        "the kubelet's hard eviction threshold, which is taken to be the default");
  for (const std::string_view resource : {kMemoryResource, kStorageResource}) {
    if (wanted.contains(resource) && !after.allocatable.contains(resource))
      not_judged.push_back(fmt::format(
          "its request of {}, since the Node's amount is not known without watch_api", resource));
  }
}

}  // namespace berth
