#include "providers/runtime/runtime_control.h"

#include <nlohmann/json.hpp>

#include "model/cgroup_path.h"
#include "model/status.h"
#include "model/text.h"
#include "protos/cri.pb.h"

namespace berth {
namespace {

namespace cri = runtime::v1;
using nlohmann::json;

template <typename Reply, typename Request>
absl::StatusOr<Reply> ask(rpc::Connection& connection, const std::string& method,
                          const Request& request) {
  ASSIGN_OR_RETURN(const std::string bytes, connection.call("/runtime.v1.RuntimeService/" + method,
                                                            request.SerializeAsString()));
  Reply reply;
  if (!reply.ParseFromString(bytes))
    return absl::DataLossError(method + ": the reply is malformed");
  return reply;
}

void read_stored(const cri::LinuxContainerResources& resources, RuntimeSpec& spec) {
  spec.shares = resources.cpu_shares();
  spec.quota = resources.cpu_quota();
  spec.period = resources.cpu_period();
  spec.memory_limit = resources.memory_limit_in_bytes();
}

// The OCI spec, unlike the status, has what a plugin set at creation. It is outside CRI's contract,
// and holds the container's environment: never log or keep it.
void read_oci_spec(const std::string& text, RuntimeSpec& spec) {
  RuntimeSpec read = spec;
  try {
    const json oci = json::parse(text).at("runtimeSpec");
    const json& on_linux = oci.at("linux");
    read.cgroup = expand_cgroups_path(on_linux.value("cgroupsPath", ""));
    read.has_nvidia_variable = false;
    for (const json& variable : oci.at("process").value("env", json::array()))
      read.see_variable(variable.get<std::string>());
    for (const json& device : on_linux.value("devices", json::array()))
      read.see_device(device.value("path", ""));
    const json resources = on_linux.value("resources", json::object());
    const json cpu = resources.value("cpu", json::object());
    read.shares = cpu.value("shares", spec.shares);
    read.quota = cpu.value("quota", spec.quota);
    read.period = cpu.value("period", spec.period);
    read.memory_limit = resources.value("memory", json::object()).value("limit", spec.memory_limit);
    read.stored = {.cpus = CpuSet::parse(cpu.value("cpus", "")).value_or(CpuSet()),
                   .mems = NodeSet::parse(cpu.value("mems", "")).value_or(NodeSet())};
    for (const json& pool : resources.value("hugepageLimits", json::array()))
      read.see_hugepages(pool.value("pageSize", ""), pool.value("limit", std::uint64_t{0}));
  } catch (const json::exception&) {
    return;
  }
  spec = std::move(read);
}

}  // namespace

absl::Status RuntimeControl::open(const std::string& socket) {
  // A change of memory nodes returns only when the pages have moved.
  constexpr Duration kLongestCall = std::chrono::seconds(30);
  return connection_
      .open({.sockets = {socket},
             .call_timeout = kLongestCall,
             .client = {.max_reply_bytes = 16 * kMiB, .interrupted = interrupted_}})
      .status();
}

absl::StatusOr<RuntimeVersion> RuntimeControl::version() {
  ASSIGN_OR_RETURN(const auto reply,
                   ask<cri::VersionResponse>(connection_, "Version", cri::VersionRequest()));
  return RuntimeVersion{.name = excerpt(reply.runtime_name()),
                        .version = excerpt(reply.runtime_version())};
}

absl::StatusOr<RuntimeSpec> RuntimeControl::describe(const RuntimePod& pod,
                                                     const RuntimeContainer& container) {
  cri::PodSandboxStatusRequest about_pod;
  about_pod.set_pod_sandbox_id(pod.sandbox_id);
  ASSIGN_OR_RETURN(const auto sandbox,
                   ask<cri::PodSandboxStatusResponse>(connection_, "PodSandboxStatus", about_pod));
  cri::ContainerStatusRequest request;
  request.set_container_id(container.id);
  request.set_verbose(true);
  ASSIGN_OR_RETURN(const auto status,
                   ask<cri::ContainerStatusResponse>(connection_, "ContainerStatus", request));

  RuntimeSpec spec{
      .id = container.id,
      .name = container.name,
      .sandbox_id = pod.sandbox_id,
      .pod_uid = pod.uid,
      .namespace_name = pod.namespace_name,
      .pod_name = pod.name,
      .labels = pod.labels,
      .annotations = {sandbox.status().annotations().begin(), sandbox.status().annotations().end()},
      .state = container.state};
  // The listing is older.
  if (status.status().state() == cri::CONTAINER_RUNNING) spec.state = ContainerState::kRunning;
  if (status.status().state() == cri::CONTAINER_EXITED) spec.state = ContainerState::kExited;
  read_stored(status.status().resources().on_linux(), spec);
  if (status.info().contains("info")) read_oci_spec(status.info().at("info"), spec);
  return spec;
}

absl::Status RuntimeControl::update(const Update& update) {
  cri::UpdateContainerResourcesRequest request;
  request.set_container_id(update.container_id);
  request.mutable_on_linux()->set_cpuset_cpus(update.pin.cpus.str());
  request.mutable_on_linux()->set_cpuset_mems(update.pin.mems.str());
  request.mutable_on_linux()->set_cpu_quota(update.pin.quota.value_or(0));
  return ask<cri::UpdateContainerResourcesResponse>(connection_, "UpdateContainerResources",
                                                    request)
      .status();
}

}  // namespace berth
