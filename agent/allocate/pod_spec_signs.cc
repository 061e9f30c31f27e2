#include "agent/allocate/pod_spec_signs.h"

#include <algorithm>

namespace berth::allocate {
namespace {

// The entries of the pod's containers that have been described.
std::vector<const Ledger::Entry*> entries_of(const Ledger& ledger, const std::string& pod_uid) {
  std::vector<const Ledger::Entry*> found;
  for (auto item = ledger.entries().lower_bound(Ledger::Key(pod_uid, ""));
       item != ledger.entries().end() && item->second.container().pod.uid == pod_uid; ++item) {
    if (item->second.pod) found.push_back(&item->second);
  }
  return found;
}

// How many containers share the pod's CPUs with this one, itself included. While PodResources has
// not told, only those that have been created count.
std::size_t count_containers(const Ledger& ledger, const ContainerRequest& request) {
  const ContainerRef& own = request.runtime.ref;
  if (const auto& listed = request.kubelet.pod_resources_containers)
    return listed->contains(own.name) ? listed->size() : 1;
  return 1 + std::ranges::count_if(entries_of(ledger, own.pod.uid), [&](const auto* entry) {
           return entry->is_alive() && entry->container().name != own.name;
         });
}

// The kubelet gives a container that has no limit or request of its own the whole pod's limit as
// both. So each such container of a Guaranteed pod looks like a request for all the pod's CPUs.
bool has_the_whole_pods_cpus(const ContainerRequest& request, std::size_t containers) {
  return containers > 1 && request.runtime.pod_milli > 0U &&
         request.container().request(kCpuResource).milli() >= request.runtime.pod_milli;
}

// In a Guaranteed pod without pod-level resources, each container's request is its limit. But the
// kubelet rounds a tiny quota up.
bool requests_less_than_its_limit(const ContainerRequest& request) {
  constexpr double kRoundingMilli = 10;
  const RuntimeSpec& runtime = request.runtime;
  const auto milli = static_cast<double>(request.container().request(kCpuResource).milli());
  return runtime.shares > 0 && runtime.quota > kSmallestQuota && runtime.period > 0 &&
         static_cast<double>(runtime.quota) * 1000 / static_cast<double>(runtime.period) >
             milli + kRoundingMilli;
}

bool a_sibling_shows_pod_resources(const Ledger& ledger, const ContainerRequest& request) {
  return request.pod.qos() == QosClass::kGuaranteed &&
         std::ranges::any_of(entries_of(ledger, request.pod.ref.uid),
                             [](const auto* entry) { return entry->pod->has_pod_resources; });
}

// PodResources leaves out init containers, and the kubelet creates the others in the spec's order.
PlaceInPod guess_place(const Readings& readings, const Ledger& ledger,
                       const ContainerRequest& request) {
  const ContainerRef& own = request.runtime.ref;
  const auto& listed = request.kubelet.pod_resources_containers;
  const auto is_init = [&](const std::string& name) { return listed && !listed->contains(name); };
  const RuntimePod* pod = readings.runtime ? readings.runtime->find_pod(own.pod.uid) : nullptr;
  const RuntimeContainer* attempt =
      pod != nullptr ? readings.runtime->find_container(own) : nullptr;
  std::set<std::string> earlier;
  for (const Ledger::Entry* entry : entries_of(ledger, own.pod.uid)) {
    if (entry->container().name == own.name) return entry->pod->place_of(entry->pod->containers[0]);
    if (attempt == nullptr) earlier.insert(entry->container().name);
  }
  for (std::size_t i = 0; pod != nullptr && i < pod->containers.size(); ++i) {
    const RuntimeContainer& other = pod->containers[i];
    if (other.name != own.name && (attempt == nullptr || other.created_ns < attempt->created_ns))
      earlier.insert(other.name);
  }
  return {.is_init = is_init(own.name),
          .index = static_cast<int>(std::ranges::count(earlier, is_init(own.name), is_init))};
}

}  // namespace

bool shows_pod_resources(const ContainerRequest& request, std::size_t containers) {
  return request.pod.qos() == QosClass::kGuaranteed &&
         (has_the_whole_pods_cpus(request, containers) || requests_less_than_its_limit(request));
}

void add_pod_spec(const Readings& readings, const Ledger& ledger, ContainerRequest& request) {
  ContainerSpec& container = request.pod.containers.front();
  const ApiPod* known = readings.api ? readings.api->find_pod(request.pod.ref.uid) : nullptr;
  const ContainerSpec* spec = known != nullptr ? known->find_container(container.name) : nullptr;
  container.place_in_pod =
      spec != nullptr ? known->spec.place_of(*spec) : guess_place(readings, ledger, request);
  const std::size_t containers = count_containers(ledger, request);
  request.pod.has_pod_resources = known != nullptr
                                      ? known->spec.has_pod_resources
                                      : shows_pod_resources(request, containers) ||
                                            a_sibling_shows_pod_resources(ledger, request);
  // A pool is sized by its members' requests, and must count the pod's only once.
  if (request.pod.has_pod_resources && has_the_whole_pods_cpus(request, containers))
    container.requests[std::string(kCpuResource)] =
        Quantity::from_milli(*request.runtime.pod_milli / containers);
}

}  // namespace berth::allocate
