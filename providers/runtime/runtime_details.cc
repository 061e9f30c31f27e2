#include "providers/runtime/runtime_details.h"

#include "base/status.h"
#include "protos/cri.pb.h"
#include "protos/methods.h"
#include "providers/runtime/oci_spec.h"

namespace berth {
namespace {

namespace cri = runtime::v1;

constexpr Duration kLongestCall = std::chrono::seconds(5);

void read_stored(const cri::LinuxContainerResources& resources, RuntimeSpec& spec) {
  spec.shares = resources.cpu_shares();
  spec.quota = resources.cpu_quota();
  spec.period = resources.cpu_period();
  spec.memory_limit = resources.memory_limit_in_bytes();
}

absl::StatusOr<RuntimeSpec> to_spec(
    const ListedContainer& listed, const absl::StatusOr<cri::PodSandboxStatusResponse>& pod_reply,
    const absl::StatusOr<cri::ContainerStatusResponse>& container_reply) {
  RETURN_IF_ERROR(pod_reply.status());
  RETURN_IF_ERROR(container_reply.status());
  const RuntimePod& pod = *listed.pod;
  const RuntimeContainer& container = *listed.container;
  const cri::PodSandboxStatusResponse& sandbox = *pod_reply;
  const cri::ContainerStatusResponse& status = *container_reply;
  RuntimeSpec spec{.ref = {.pod = pod.ref, .name = container.name, .id = container.id},
                   .sandbox_id = pod.sandbox_id,
                   .labels = pod.labels,
                   .annotations = bounded_annotations({sandbox.status().annotations().begin(),
                                                       sandbox.status().annotations().end()}),
                   .state = container.state,
                   .handler = pod.handler};
  // The status is newer than the listing, so its state wins.
  if (status.status().state() == cri::CONTAINER_RUNNING) spec.state = ContainerState::kRunning;
  if (status.status().state() == cri::CONTAINER_EXITED) spec.state = ContainerState::kExited;
  read_stored(status.status().resources().on_linux(), spec);
  read_oci_spec(status, spec);
  return spec;
}

}  // namespace

absl::Status RuntimeDetails::open(const std::string& socket) {
  return connection_
      .open({.sockets = {socket},
             .call_timeout = kLongestCall,
             .client = {.max_reply_bytes = 16 * kMiB, .stop = stop_}})
      .status();
}

absl::Status RuntimeDetails::check_it_answers() {
  return connection_.ask(methods::cri::kVersion, cri::VersionRequest()).status();
}

std::vector<absl::StatusOr<RuntimeSpec>> RuntimeDetails::describe(
    std::span<const ListedContainer> containers) {
  std::vector<cri::PodSandboxStatusRequest> about_pods;
  std::vector<cri::ContainerStatusRequest> about_containers;
  for (const ListedContainer& listed : containers) {
    about_pods.emplace_back().set_pod_sandbox_id(listed.pod->sandbox_id);
    about_containers.emplace_back().set_container_id(listed.container->id);
    about_containers.back().set_verbose(true);
  }
  const auto pods = connection_.ask_all(methods::cri::kPodSandboxStatus, about_pods);
  const auto statuses = connection_.ask_all(methods::cri::kContainerStatus, about_containers);
  std::vector<absl::StatusOr<RuntimeSpec>> specs;
  specs.reserve(containers.size());
  for (std::size_t i = 0; i < containers.size(); ++i)
    specs.push_back(to_spec(containers[i], pods[i], statuses[i]));
  return specs;
}

}  // namespace berth
