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

absl::StatusOr<RuntimeSpec> RuntimeDetails::describe(const RuntimePod& pod,
                                                     const RuntimeContainer& container) {
  cri::PodSandboxStatusRequest about_pod;
  about_pod.set_pod_sandbox_id(pod.sandbox_id);
  ASSIGN_OR_RETURN(const auto sandbox, connection_.ask(methods::cri::kPodSandboxStatus, about_pod));
  cri::ContainerStatusRequest request;
  request.set_container_id(container.id);
  request.set_verbose(true);
  ASSIGN_OR_RETURN(const auto status, connection_.ask(methods::cri::kContainerStatus, request));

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
  spec.quota = effective_quota(spec.quota, spec.period);
  return spec;
}

}  // namespace berth
