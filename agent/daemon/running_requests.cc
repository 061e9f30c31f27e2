#include "agent/daemon/running_requests.h"

#include "agent/allocate/container_request.h"
#include "agent/allocate/pod_spec_signs.h"
#include "agent/daemon/node_inspector.h"
#include "base/status.h"

namespace berth {

absl::StatusOr<RequestsReading> read_requests(const Config& config,
                                              const std::shared_ptr<const Topology>& topology,
                                              const std::shared_ptr<const RuntimeReading>& listing,
                                              const std::stop_token& stop) {
  allocate::DescribeContainers running{.listing = listing};
  std::map<std::string, std::size_t> containers_by_pod;
  for (const RuntimePod& pod : listing->pods) {
    for (const RuntimeContainer& container : pod.containers) {
      if (container.state != ContainerState::kRunning) continue;
      running.containers.push_back({.pod = &pod, .container = &container});
      ++containers_by_pod[pod.ref.uid];
    }
  }
  RuntimeDetails runtime(stop);
  const allocate::ContainersDescribed described = describe_containers(runtime, running);
  RETURN_IF_ERROR(described.status);
  allocate::InspectNode inspection{.topology = topology};
  for (const auto& [ref, spec] : described.containers) {
    if (spec.ok()) inspection.containers.push_back(*spec);
  }
  allocate::NodeInspected inspected =
      NodeInspector(HostRoot(config.host_root)).inspect(inspection, config.kubelet_socket);

  RequestsReading reading;
  for (allocate::InspectedContainer& container : inspected.containers) {
    auto request = allocate::make_request(std::move(container), {}, *topology, "");
    if (!request) continue;
    PodSpec& pod = request->pod;
    pod.has_pod_resources = allocate::shows_pod_resources(*request, containers_by_pod[pod.ref.uid]);
    std::erase_if(pod.annotations,
                  [](const auto& entry) { return !is_policy_annotation(entry.first); });
    reading.pods[request->runtime.ref.id] = std::move(pod);
  }
  return reading;
}

}  // namespace berth
