#include "agent/plugins/nri/nri_messages.h"

#include "base/text.h"
#include "model/cgroup_path.h"

namespace berth {
namespace {

void add_pod(const nri::pkg::api::v1alpha1::PodSandbox& pod, RuntimeSpec& spec) {
  spec.ref.pod.uid = pod.uid();
  spec.ref.pod.namespace_name = pod.namespace_();
  spec.ref.pod.name = pod.name();
  spec.handler = excerpt(pod.runtime_handler());
  if (const std::int64_t shares = pod.on_linux().pod_resources().cpu().shares().value();
      shares > 0 && shares < kMostShares)
    spec.pod_milli = milli_of_shares(shares);
  for (const auto& [key, value] : pod.labels()) {
    // As in the runtime's lists, so that a rule matches alike through NRI and CRI.
    if (!key.starts_with("io.kubernetes.pod.")) spec.labels.emplace(key, value);
  }
  spec.annotations = bounded_annotations({pod.annotations().begin(), pod.annotations().end()});
}

void set_resources(const Pin& pin, nri::pkg::api::v1alpha1::LinuxResources& resources) {
  resources.mutable_cpu()->set_cpus(pin.cpus.str());
  resources.mutable_cpu()->set_mems(pin.mems.str());
  if (pin.quota) resources.mutable_cpu()->mutable_quota()->set_value(*pin.quota);
  // Given -1 and a period, crun up to 1.21 throttles the container to 1% of a CPU.
  if (pin.quota == kNoQuota) resources.mutable_cpu()->mutable_period()->set_value(0);
}

}  // namespace

RuntimeSpec to_spec(const nri::pkg::api::v1alpha1::PodSandbox& pod,
                    const nri::pkg::api::v1alpha1::Container& container) {
  namespace api = nri::pkg::api::v1alpha1;
  const api::LinuxResources& resources = container.on_linux().resources();
  const bool running =
      container.state() == api::CONTAINER_RUNNING || container.state() == api::CONTAINER_PAUSED;
  RuntimeSpec spec{.ref = {.name = container.name(), .id = container.id()},
                   .sandbox_id = container.pod_sandbox_id(),
                   .state = running ? ContainerState::kRunning : ContainerState::kCreated,
                   .cgroup = expand_cgroups_path(container.on_linux().cgroups_path()),
                   .shares = resources.cpu().shares().value(),
                   .quota = resources.cpu().quota().value(),
                   .period = resources.cpu().period().value(),
                   .memory_limit = resources.memory().limit().value(),
                   .stored = {.cpus = CpuSet::parse(resources.cpu().cpus()).value_or(CpuSet()),
                              .mems = NodeSet::parse(resources.cpu().mems()).value_or(NodeSet())},
                   .has_nvidia_variable = false};
  if (container.state() == api::CONTAINER_STOPPED) spec.state = ContainerState::kExited;
  // A runtime may not have worked out the container's own path yet.
  if (const std::string& parent = pod.on_linux().cgroup_parent();
      spec.cgroup.empty() && !parent.empty())
    spec.cgroup = expand_cgroups_path(parent.starts_with('/') ? parent + '/' + spec.ref.id
                                                              : parent + ":crio:" + spec.ref.id);
  for (const std::string& variable : container.env()) spec.see_variable(variable);
  for (const api::LinuxDevice& device : container.on_linux().devices())
    spec.see_device(device.path());
  for (const api::HugepageLimit& pool : resources.hugepage_limits())
    spec.see_hugepages(pool.page_size(), pool.limit());
  add_pod(pod, spec);
  return spec;
}

nri::pkg::api::v1alpha1::CreateContainerResponse to_message(const Adjustment& adjustment) {
  nri::pkg::api::v1alpha1::CreateContainerResponse response;
  if (adjustment.pin != Pin())
    set_resources(adjustment.pin,
                  *response.mutable_adjust()->mutable_on_linux()->mutable_resources());
  for (const auto& [name, value] : adjustment.environment) {
    auto& variable = *response.mutable_adjust()->add_env();
    variable.set_key(name);
    variable.set_value(value);
  }
  for (const Update& other : adjustment.others) {
    auto& update = *response.add_update();
    update.set_container_id(other.container_id);
    set_resources(other.pin, *update.mutable_on_linux()->mutable_resources());
    // A container that has just exited must not fail the new one.
    update.set_ignore_failure(true);
  }
  return response;
}

void Synchronisation::add(const nri::pkg::api::v1alpha1::SynchronizeRequest& chunk) {
  for (const auto& pod : chunk.pods()) {
    auto& annotations = *(pods_[pod.id()] = pod).mutable_annotations();
    const Labels kept = bounded_annotations({annotations.begin(), annotations.end()});
    annotations.clear();
    annotations.insert(kept.begin(), kept.end());
  }
  for (const auto& container : chunk.containers()) containers_.push_back(to_spec({}, container));
}

std::vector<RuntimeSpec> Synchronisation::containers() && {
  std::erase_if(containers_, [&](const RuntimeSpec& spec) {
    return spec.state == ContainerState::kExited || !pods_.contains(spec.sandbox_id);
  });
  for (RuntimeSpec& spec : containers_) add_pod(pods_.at(spec.sandbox_id), spec);
  return std::move(containers_);
}

}  // namespace berth
