#include "providers/runtime/runtime_provider.h"

#include <algorithm>

#include "base/rpc/parse_lenient.h"
#include "base/rpc/unordered_digest.h"
#include "base/status.h"
#include "protos/methods.h"
#include "providers/runtime/cri_lists.h"
#include "providers/runtime/oci_spec.h"

namespace berth {
namespace {

namespace cri = runtime::v1;

// The kubelet's own endpoint comes first, if it can be seen. The host's containerd comes late:
// beside a distribution's own runtime, it is usually Docker's. A kubelet that uses cri-dockerd must
// name it, so one that is not named is probably left over.
std::vector<std::string> usual_sockets(const HostRoot& root, const std::string& kubelets) {
  std::vector<std::string> sockets;
  if (!kubelets.empty()) sockets.push_back(root.resolve(kubelets));
  for (const char* path :
       {"/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock",
        "/var/snap/microk8s/common/run/containerd.sock", "/run/crio/crio.sock",
        "/var/run/crio/crio.sock", "/run/containerd/containerd.sock", "/run/cri-dockerd.sock"}) {
    sockets.push_back(root.resolve(path));
  }
  return sockets;
}

RuntimeSpec spec_in(const std::string& reply) {
  cri::ContainerStatusResponse status;
  RuntimeSpec spec;
  if (rpc::parse_lenient(reply, status)) read_oci_spec(status, spec);
  return spec;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const RuntimeReading>> RuntimeProvider::read(
    rpc::ConnectionOptions options, const std::vector<Pattern>& annotations) {
  if (options.sockets.empty()) {
    options.sockets = usual_sockets(root_, kubelet_.runtime_socket());
    // A runtime that was removed leaves its socket behind. But once one has answered, its being
    // down is no reason to turn to another.
    std::ranges::stable_partition(options.sockets, [&](const std::string& path) {
      return answered_.empty() ? probe_socket(path).ok() : path == answered_;
    });
  }
  ASSIGN_OR_RETURN(const Endpoint endpoint, connection_.open(options));
  ask_version(endpoint);
  ASSIGN_OR_RETURN(const std::string sandboxes,
                   connection_.ask_for_bytes(methods::cri::kListPodSandbox));
  ASSIGN_OR_RETURN(const std::string containers,
                   connection_.ask_for_bytes(methods::cri::kListContainers));
  // In both lists, the entries are field 1, and have maps.
  const auto sandboxes_digest = rpc::unordered_digest(sandboxes, {{.field = 1}});
  const auto containers_digest = rpc::unordered_digest(containers, {{.field = 1}});
  if (reading_ && reading_->socket == endpoint.path && reading_->runtime == version_ &&
      sandboxes_digest && containers_digest && sandboxes_digest == sandboxes_digest_ &&
      containers_digest == containers_digest_ && annotations == annotations_) {
    return reading_;
  }

  constexpr std::size_t kMostEntries = 100'000;
  for (const auto& digest : {sandboxes_digest, containers_digest}) {
    if (digest && (digest->entries > kMostEntries || digest->is_excessive()))
      return absl::OutOfRangeError("a list of sandboxes or containers has too many entries");
  }
  ASSIGN_OR_RETURN(RuntimeReading parsed, parse_lists(sandboxes, containers, annotations));
  parsed.socket = endpoint.path;
  parsed.runtime = version_;
  if (!parsed.pods.empty()) answered_ = endpoint.path;
  const bool complete = add_details(parsed);
  auto reading = std::make_shared<const RuntimeReading>(std::move(parsed));
  reading_ = complete ? reading : nullptr;
  sandboxes_digest_ = sandboxes_digest;
  containers_digest_ = containers_digest;
  return reading;
}

absl::StatusOr<RuntimeReading> RuntimeProvider::parse_lists(
    const std::string& sandbox_bytes, const std::string& container_bytes,
    const std::vector<Pattern>& annotations) {
  if (annotations != annotations_) {
    annotations_ = annotations;
    sandboxes_.clear();
    reading_.reset();
  }
  const auto sandboxes = sandboxes_.parse(
      sandbox_bytes, [&](const cri::PodSandbox& sandbox) { return to_pod(sandbox, annotations); });
  const auto containers = containers_.parse(container_bytes, to_container);
  if (!sandboxes.ok() || !containers.ok())
    return absl::DataLossError("a list of sandboxes or containers is malformed");
  return to_reading(*sandboxes, *containers);
}

// A runtime with a new socket has restarted, perhaps as another version.
void RuntimeProvider::ask_version(const Endpoint& endpoint) {
  if (version_is_of_ == endpoint) return;
  const auto reply = connection_.ask(methods::cri::kVersion, cri::VersionRequest());
  version_ = reply.ok() ? to_version(*reply) : RuntimeVersion();
  if (reply.ok() || absl::IsUnimplemented(reply.status())) version_is_of_ = endpoint;
}

// Asks once for each container. Those left over when the time is up wait for the next read.
bool RuntimeProvider::add_details(RuntimeReading& reading) {
  const TimePoint deadline = Clock::now() + std::chrono::seconds(1);
  bool asking = true;
  std::unordered_map<std::string, Details> known(details_.size());
  for (RuntimePod& pod : reading.pods) {
    for (RuntimeContainer& container : pod.containers) {
      if (container.state != ContainerState::kRunning) continue;
      if (auto entry = details_.extract(container.id)) {
        container.cgroup = entry.mapped().cgroup;
        container.device_nodes = entry.mapped().device_nodes;
        known.insert(std::move(entry));
      } else if (asking) {
        cri::ContainerStatusRequest request;
        request.set_container_id(container.id);
        request.set_verbose(true);
        const auto reply = connection_.ask_for_bytes(methods::cri::kContainerStatus, request);
        RuntimeSpec spec = reply.ok() ? spec_in(*reply) : RuntimeSpec();
        container.cgroup = std::move(spec.cgroup);
        container.device_nodes = std::move(spec.device_nodes);
        // A refusal would only be repeated, and the cgroup can be found by searching.
        const bool passing =
            absl::IsUnavailable(reply.status()) || absl::IsCancelled(reply.status());
        if (!passing)
          known.emplace(container.id, Details{container.cgroup, container.device_nodes});
        asking = !passing && Clock::now() < deadline;
      }
    }
  }
  details_ = std::move(known);
  return asking;
}

}  // namespace berth
