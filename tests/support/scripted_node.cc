#include "tests/support/scripted_node.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/rpc/handler.h"
#include "providers/kubelet/checkpoints.h"
#include "providers/runtime/cri_lists.h"

namespace berth::test {
namespace {

namespace cri = runtime::v1;

const std::string kCri = "/runtime.v1.RuntimeService/";

template <typename Message>
void add_gpu(const demo::Machine& machine, int gpu, Message& message) {
  podresources::ContainerDevices& entry = *message.add_devices();
  entry.set_resource_name("nvidia.com/gpu");
  entry.add_device_ids(machine.gpu_address(gpu));
  entry.mutable_topology()->add_nodes()->set_id(gpu / machine.gpus_per_node);
}

// One entry for each id, as the kubelet has them.
template <typename Message>
void add_slots(int count, Message& message) {
  for (int slot = 0; slot < count; ++slot) {
    podresources::ContainerDevices& entry = *message.add_devices();
    entry.set_resource_name("example.com/slot");
    entry.add_device_ids(fmt::format("slot-{}", slot));
  }
}

template <typename Message>
void add_cpu_tokens(const Words& ids, Message& message) {
  for (const std::string& id : ids) {
    podresources::ContainerDevices& entry = *message.add_devices();
    entry.set_resource_name("berth.dev/cpu");
    entry.add_device_ids(id);
    entry.mutable_topology()->add_nodes()->set_id(CpuToken::parse(id).value().node);
  }
}

Pin to_pin(const nri_api::LinuxResources& resources) {
  const nri_api::LinuxCPU& cpu = resources.cpu();
  return {must(CpuSet::parse(cpu.cpus())), must(NodeSet::parse(cpu.mems())),
          cpu.has_quota() ? std::optional(cpu.quota().value()) : std::nullopt};
}

// crun tells systemd the quota for a second, in whole percents. Both calculate without a sign.
std::int64_t as_old_crun_sets(std::uint64_t quota, std::uint64_t period) {
  const std::uint64_t each_second = ((quota * 1'000'000 / period) + 9'999) / 10'000 * 10'000;
  return std::max<std::int64_t>(1000, static_cast<std::int64_t>(each_second * period / 1'000'000));
}

void overlay(const Pin& change, Pin& pin) {
  if (!change.cpus.empty()) pin.cpus = change.cpus;
  if (!change.mems.empty()) pin.mems = change.mems;
  if (change.quota.value_or(0) != 0) pin.quota = change.quota;
}

}  // namespace

ScriptedNode::ScriptedNode(const demo::Machine& machine)
    : machine_(machine),
      kubelet_(root() + "/var/lib/kubelet/pod-resources/kubelet.sock"),
      cri_(root() + "/run/containerd/containerd.sock",
           {kCri + "ListPodSandbox", kCri + "ListContainers", kCri + "ContainerStatus",
            kCri + "PodSandboxStatus", kCri + "Version", kCri + "UpdateContainerResources"}) {
  write_tree(root(), {{"/topology.xml", machine.hwloc_xml()},
                      {"/sys/fs/cgroup/cgroup.controllers", "cpuset\n"},
                      {"/var/lib/kubelet/memory_manager_state", R"({"policyName": "None"})"}});
  set_cpu_policy("none");
  set_config("mode: enforce\npolicies: [{policy: closest}]\n");
  offer_slots(0);
  publish_list();
  serve_cri();
  must(kubelet_.start());
  must(cri_.start());
  nri_.emplace(
      root() + "/run/nri/nri.sock", mutex_,
      [this] {
        nri_api::SynchronizeRequest state;
        for (const auto& [pod_name, pod] : pods_) {
          *state.add_pods() = event_of(pod).pod();
          for (const auto& [name, container] : pod.containers) {
            if (container.state != ContainerState::kExited)
              *state.add_containers() = event_of(pod, name).container();
          }
        }
        return state;
      },
      [this] { return is_stopping(); });
}

bool ScriptedNode::is_stopping() const {
  return std::ranges::any_of(pods_, [](const auto& pod) {
    return std::ranges::any_of(pod.second.containers,
                               [](const auto& container) { return container.second.is_stopping; });
  });
}

ScriptedNode::~ScriptedNode() { cri_.stop(); }

void ScriptedNode::serve_cri() {
  const auto lists = [this] {
    const std::lock_guard lock(mutex_);
    RuntimeReading reading;
    for (const auto& [pod_name, pod] : pods_) {
      RuntimePod& listed = reading.pods.emplace_back(
          RuntimePod{.ref = {.namespace_name = "ns", .name = pod.script.name, .uid = pod.uid},
                     .sandbox_id = 's' + pod.uid,
                     .ready = true,
                     .created_ns = pod.created_ns,
                     .handler = runtime_name == "cri-o" ? "" : pod.script.handler});
      listed.annotations = {pod.script.annotations.begin(), pod.script.annotations.end()};
      for (const auto& [name, container] : pod.containers)
        listed.containers.push_back({.id = container.id,
                                     .name = name,
                                     .state = container.state,
                                     .created_ns = container.created_ns,
                                     .grace = pod.script.grace_seconds * 1s});
    }
    return to_lists(reading);
  };
  cri_.answer(kCri + "ListPodSandbox", [lists](const std::string&, const rpc::CallPtr& call) {
    call->reply(rpc::serialise(lists().sandboxes));
  });
  cri_.answer(kCri + "ListContainers", [lists](const std::string&, const rpc::CallPtr& call) {
    call->reply(rpc::serialise(lists().containers));
  });
  cri_.answer(kCri + "Version", [this](const std::string&, const rpc::CallPtr& call) {
    cri::VersionResponse response;
    response.set_runtime_name(runtime_name);
    response.set_runtime_version(version);
    call->reply(rpc::serialise(response));
  });
  cri_.answer(kCri + "PodSandboxStatus",
              rpc::handler<cri::PodSandboxStatusRequest>([this](const auto& request,
                                                                const rpc::CallPtr& call) {
                const std::lock_guard lock(mutex_);
                cri::PodSandboxStatusResponse response;
                for (const auto& [name, pod] : pods_) {
                  if ('s' + pod.uid == request.pod_sandbox_id())
                    response.mutable_status()->mutable_annotations()->insert(
                        pod.script.annotations.begin(), pod.script.annotations.end());
                }
                call->reply(rpc::serialise(response));
              }).handle);
  cri_.answer(kCri + "ContainerStatus",
              rpc::handler<cri::ContainerStatusRequest>([this](const auto& request,
                                                               const rpc::CallPtr& call) {
                const std::lock_guard lock(mutex_);
                const auto [pod, name] = find(request.container_id());
                // The verbose form reads the container's state, under its lock.
                if (pod != nullptr && pod->containers.at(name).is_stopping && request.verbose() &&
                    runtime_name == "cri-o")
                  return;
                cri::ContainerStatusResponse response;
                if (pod != nullptr)
                  (*response.mutable_info())["info"] = oci_info(*pod, pod->containers.at(name));
                if (pod != nullptr && pod->script.inscrutable) {
                  call->finish(absl::UnknownError("its shim is wedged"));
                  return;
                }
                call->reply(pod != nullptr ? absl::StatusOr<rpc::Bytes>(rpc::serialise(response))
                                           : absl::NotFoundError("no such container"));
              }).handle);
  cri_.answer(kCri + "UpdateContainerResources",
              rpc::handler<cri::UpdateContainerResourcesRequest>([this](const auto& request,
                                                                        const rpc::CallPtr& call) {
                update_through_cri(request, call);
              }).handle);
}

void ScriptedNode::update_through_cri(const cri::UpdateContainerResourcesRequest& request,
                                      const rpc::CallPtr& call) {
  const std::lock_guard lock(mutex_);
  const auto [pod, name] = find(request.container_id());
  Container* container = pod != nullptr ? &pod->containers.at(name) : nullptr;
  // CRI-O holds a container's lock throughout its stop. Only this call waits for it.
  if (container != nullptr && container->is_stopping && runtime_name == "cri-o") return;
  if (container != nullptr && request.has_on_linux()) {
    if (pod->script.updates_hang) {
      ++container->updates;
      return;
    }
    const cri::LinuxContainerResources& resources = request.on_linux();
    std::optional<std::int64_t> in_force;
    if (quota_updates == QuotaUpdates::kAsOldCrun && resources.cpu_quota() != 0 &&
        resources.cpu_period() != 0)
      in_force = as_old_crun_sets(resources.cpu_quota(), resources.cpu_period());
    else if (quota_updates != QuotaUpdates::kTaken)
      in_force = container->cgroup.quota;
    apply(request.container_id(),
          {must(CpuSet::parse(resources.cpuset_cpus())),
           must(NodeSet::parse(resources.cpuset_mems())), resources.cpu_quota()},
          in_force);
    // The plugin is called back during its own request.
    nri_->send("PostUpdateContainer", 9, event_of(*pod, name));
  }
  call->reply(rpc::share(""));
}

nri_api::Event ScriptedNode::event_of(const Pod& pod, const std::string& name) {
  nri_api::Event event;
  nri_api::PodSandbox& sandbox = *event.mutable_pod();
  sandbox.set_id('s' + pod.uid);
  sandbox.set_uid(pod.uid);
  sandbox.set_name(pod.script.name);
  sandbox.set_namespace_("ns");
  sandbox.set_runtime_handler(pod.script.handler);
  if (pod.script.pod_milli > 0)
    sandbox.mutable_on_linux()->mutable_pod_resources()->mutable_cpu()->mutable_shares()->set_value(
        pod.script.pod_milli * 1024 / 1000);
  sandbox.mutable_annotations()->insert(pod.script.annotations.begin(),
                                        pod.script.annotations.end());
  if (name.empty()) return event;
  const Container& source = pod.containers.at(name);
  nri_api::Container& container = *event.mutable_container();
  container.set_id(source.id);
  container.set_pod_sandbox_id(sandbox.id());
  container.set_name(name);
  container.set_state(source.state == ContainerState::kRunning ? nri_api::CONTAINER_RUNNING
                                                               : nri_api::CONTAINER_UNKNOWN);
  for (const std::string& variable : pod.script.env) container.add_env(variable);
  nri_api::LinuxContainer& on_linux = *container.mutable_on_linux();
  on_linux.set_cgroups_path(pod.cgroup() + '/' + source.id);
  if (pod.script.gpu_nodes && !pod.script.gpus.empty())
    on_linux.add_devices()->set_path("/dev/nvidia0");
  for (const int gpu : pod.script.claimed_gpus)
    on_linux.add_devices()->set_path(fmt::format("/dev/nvidia{}", gpu));
  on_linux.mutable_resources()->mutable_memory()->mutable_limit()->set_value(pod.script.memory);
  nri_api::LinuxCPU& cpu = *on_linux.mutable_resources()->mutable_cpu();
  cpu.mutable_shares()->set_value(std::max(2, source.milli * 1024 / 1000));
  cpu.mutable_quota()->set_value(source.stored.quota.value_or(0));
  cpu.mutable_period()->set_value(100'000);
  cpu.set_cpus(source.stored.cpus.str());
  cpu.set_mems(source.stored.mems.str());
  return event;
}

std::string ScriptedNode::oci_info(const Pod& pod, const Container& container) {
  nlohmann::json spec = {{"process", {{"env", pod.script.env}}}};
  nlohmann::json& on_linux = spec["linux"];
  on_linux["cgroupsPath"] = pod.cgroup() + '/' + container.id;
  if (pod.script.gpu_nodes && !pod.script.gpus.empty())
    on_linux["devices"].push_back({{"path", "/dev/nvidia0"}});
  on_linux["resources"]["memory"]["limit"] = pod.script.memory;
  on_linux["resources"]["cpu"] = {{"shares", std::max(2, container.milli * 1024 / 1000)},
                                  {"quota", container.stored.quota.value_or(0)},
                                  {"period", 100'000},
                                  {"cpus", container.stored.cpus.str()},
                                  {"mems", container.stored.mems.str()}};
  return nlohmann::json{{"runtimeSpec", spec}}.dump();
}

std::pair<ScriptedNode::Pod*, std::string> ScriptedNode::find(const std::string& container_id) {
  for (auto& [pod_name, pod] : pods_) {
    for (const auto& [name, container] : pod.containers) {
      if (container.id == container_id) return {&pod, name};
    }
  }
  return {};
}

void ScriptedNode::apply(const std::string& container_id, const Pin& pin,
                         std::optional<std::int64_t> quota_in_force) {
  const auto [pod, name] = find(container_id);
  if (pod == nullptr) return;
  Container& container = pod->containers.at(name);
  ++container.updates;
  overlay(pin, container.stored);
  if (container.state != ContainerState::kRunning) return;
  overlay(container.stored, container.cgroup);
  if (quota_in_force) container.cgroup.quota = quota_in_force;
  write_cgroup(*pod, container);
}

void ScriptedNode::write_cgroup(const Pod& pod, const Container& container) {
  const Pin& pin = container.cgroup;
  const std::string parent = root() + "/sys/fs/cgroup" + pod.cgroup();
  if (pod.script.pod_milli > 0)
    must(write_file(parent + "/cpu.max", fmt::format("{} 100000\n", pod.script.pod_milli * 100)));
  if (pod.script.processes != Processes::kElsewhere && !has_other_cgroup_driver)
    write_tree(
        parent + '/' + container.id,
        {{"/cpu.max", (pin.quota > 0 ? std::to_string(*pin.quota) : "max") + " 100000\n"},
         {"/cgroup.events",
          pod.script.processes == Processes::kInItsCgroup ? "populated 1\n" : "populated 0\n"},
         {"/cpuset.mems.effective", pin.mems.str()},
         {"/cpuset.cpus.effective", pin.cpus.str()}});
  if (!on_change) return;
  std::map<std::string, const Container*> running;
  for (const auto& [pod_name, one] : pods_) {
    for (const auto& [name, each] : one.containers) {
      if (each.state == ContainerState::kRunning) running[pod_name] = &each;
    }
  }
  on_change(running);
}

void ScriptedNode::publish_list() {
  podresources::ListPodResourcesResponse list;
  for (const auto& [name, pod] : pods_) {
    if (!pod.script.listed) continue;
    podresources::PodResources& entry = *list.add_pod_resources();
    entry.set_name(pod.script.name);
    entry.set_namespace_("ns");
    for (const std::string& listed : pod.script.containers)
      entry.add_containers()->set_name(listed);
    podresources::ContainerResources& container = *entry.mutable_containers(0);
    for (const int gpu : pod.script.gpus) add_gpu(machine_, gpu, container);
    for (const int gpu : pod.script.claimed_gpus) {
      if (container.dynamic_resources().empty())
        container.add_dynamic_resources()->set_claim_name("gpus");
      podresources::ClaimResource& device =
          *container.mutable_dynamic_resources(0)->add_claim_resources();
      device.set_driver_name("gpu.nvidia.com");
      device.set_pool_name("demo");
      device.set_device_name(fmt::format("gpu-{}", gpu));
    }
    for (const int cpu : pod.script.kubelet_cpus) container.add_cpu_ids(cpu);
    add_slots(pod.script.slots, container);
    add_cpu_tokens(pod.script.cpu_tokens, container);
  }
  if (writes_device_checkpoint) write_device_checkpoint();
  kubelet_.set_list(list);
}

void ScriptedNode::write_device_checkpoint() const {
  DeviceCheckpoint checkpoint;
  for (const auto& [name, pod] : pods_) {
    for (const int gpu : pod.script.gpus)
      checkpoint.entries[pod.uid]["main"].push_back(
          {.resource = "nvidia.com/gpu", .id = machine_.gpu_address(gpu)});
    for (const std::string& id : pod.script.cpu_tokens)
      checkpoint.entries[pod.uid]["main"].push_back({.resource = "berth.dev/cpu", .id = id});
  }
  must(write_file(root() + "/var/lib/kubelet/device-plugins/" + kDeviceCheckpointName,
                  to_json(checkpoint)));
}

void ScriptedNode::offer_slots(int count, const Words& cpu_tokens) {
  podresources::AllocatableResourcesResponse allocatable;
  for (int gpu = 0; gpu < machine_.gpus(); ++gpu) add_gpu(machine_, gpu, allocatable);
  add_slots(count, allocatable);
  add_cpu_tokens(cpu_tokens, allocatable);
  kubelet_.set_allocatable(allocatable);
}

void ScriptedNode::supersede(const std::string& pod_name, const std::string& as) {
  const std::lock_guard lock(mutex_);
  auto pod = pods_.extract(pod_name);
  pod.key() = as;
  pods_.insert(std::move(pod));
}

void ScriptedNode::admit(const PodScript& script) {
  const std::lock_guard lock(mutex_);
  const Pod& pod = pods_[script.name] = {
      .script = script,
      .uid = script.uid.empty() ? fmt::format("{:032x}", ++serial_) : script.uid,
      .created_ns = std::chrono::system_clock::now().time_since_epoch() / 1ns};
  publish_list();
  nri_->send("RunPodSandbox", 1, event_of(pod));
}

absl::Status ScriptedNode::create(const std::string& pod_name, const std::string& name,
                                  std::optional<int> milli) {
  const std::lock_guard lock(mutex_);
  if (nri_->is_stalled()) return absl::DeadlineExceededError("the runtime waits for a plugin");
  Pod& pod = pods_.at(pod_name);
  Container& container = pod.containers[name] = {
      .id = fmt::format("c{:063x}", ++serial_),
      .milli = milli.value_or(std::max(pod.script.milli, pod.script.pod_milli)),
      .created_ns =
          (std::chrono::system_clock::now().time_since_epoch() + pod.script.clock_ahead) / 1ns,
      .stored = {.cpus = pod.script.kubelet_cpus}};
  if (pod.guaranteed())
    container.stored.quota = std::max(container.milli, pod.script.pod_milli) * 100;
  if (!other_plugin_is_later) overlay({.cpus = pod.script.foreign_cpus}, container.stored);
  const nri_api::Event event = event_of(pod, name);
  const TimePoint began = Clock::now();
  const ttrpc::Response reply = nri_->send("CreateContainer", 0, event).value_or(ttrpc::Response());
  last_create = Clock::now() - began;
  nri_api::CreateContainerResponse response;
  response.ParseFromString(reply.payload);
  absl::Status status(static_cast<absl::StatusCode>(reply.code), reply.message);
  if (!pod.script.foreign_cpus.empty() &&
      !response.adjust().on_linux().resources().cpu().cpus().empty())
    status = absl::UnknownError("two plugins both tried to set CPU pinning");
  if (fails_creations) status.Update(absl::UnknownError("a mount failed"));
  if (!status.ok()) {
    nri_->send("StopContainer", 0, event);
    pod.containers.erase(name);
    return status;
  }
  overlay({.cpus = pod.script.foreign_cpus}, container.stored);
  overlay(to_pin(response.adjust().on_linux().resources()), container.stored);
  for (const nri_api::KeyValue& variable : response.adjust().env())
    container.env[variable.key()] = variable.value();
  container.first = {machine_.all_cpus(), NodeSet::range(0, machine_.nodes() - 1), kNoQuota};
  overlay(container.stored, container.first);
  const nri_api::LinuxCPU& adjusted = response.adjust().on_linux().resources().cpu();
  if (quota_updates == QuotaUpdates::kAsOldCrun && adjusted.has_quota() && !adjusted.has_period())
    container.first.quota = as_old_crun_sets(adjusted.quota().value(), 100'000);
  for (const nri_api::ContainerUpdate& update : response.update()) {
    if (update.container_id() == container.id || !update.ignore_failure()) ++nri_->violations;
    // CRI-O waits for the container's lock while it holds the node's.
    if (const auto [other, other_name] = find(update.container_id());
        other != nullptr && other->containers.at(other_name).is_stopping && runtime_name == "cri-o")
      ++nri_->stalls;
    apply(update.container_id(), to_pin(update.on_linux().resources()));
  }
  nri_->send("PostCreateContainer", 5, event_of(pod, name));
  return absl::OkStatus();
}

void ScriptedNode::start(const std::string& pod_name, const std::string& name) {
  const std::lock_guard lock(mutex_);
  Pod& pod = pods_.at(pod_name);
  Container& container = pod.containers.at(name);
  container.state = ContainerState::kRunning;
  container.cgroup = container.first;
  write_cgroup(pod, container);
  nri_->send("PostStartContainer", 7, event_of(pod, name));
}

ScriptedNode::Container ScriptedNode::run(const PodScript& script) {
  admit(script);
  must(create(script.name));
  start(script.name);
  return get(script.name);
}

void ScriptedNode::stop(const std::string& pod_name, const std::string& name) {
  const std::lock_guard lock(mutex_);
  Pod& pod = pods_.at(pod_name);
  if (!pod.containers.contains(name)) return;
  remove_tree(root() + "/sys/fs/cgroup" + pod.cgroup() + '/' + pod.containers.at(name).id);
  nri_->send("StopContainer", 0, event_of(pod, name));
  pod.containers.at(name).state = ContainerState::kExited;
  pod.containers.at(name).is_stopping = false;
}

void ScriptedNode::begin_stop(const std::string& pod_name) {
  const std::lock_guard lock(mutex_);
  pods_.at(pod_name).containers.at("main").is_stopping = true;
}

void ScriptedNode::unlist(const std::string& pod_name) {
  const std::lock_guard lock(mutex_);
  pods_.at(pod_name).script.listed = false;
  publish_list();
}

void ScriptedNode::remove(const std::string& pod_name) {
  stop(pod_name);
  const std::lock_guard lock(mutex_);
  const Pod pod = std::move(pods_.extract(pod_name).mapped());
  publish_list();
  nri_->send("StopPodSandbox", 2, event_of(pod));
}

void ScriptedNode::restart_sandbox(const std::string& pod_name) {
  stop(pod_name);
  const std::lock_guard lock(mutex_);
  nri_->send("StopPodSandbox", 2, event_of(pods_.at(pod_name)));
  nri_->send("RunPodSandbox", 1, event_of(pods_.at(pod_name)));
}

void ScriptedNode::forget(const std::string& pod_name) {
  const std::lock_guard lock(mutex_);
  pods_.erase(pod_name);
  publish_list();
}

void ScriptedNode::write_cpus(const std::string& pod_name, const CpuSet& cpus) {
  const std::lock_guard lock(mutex_);
  Container& container = pods_.at(pod_name).containers.at("main");
  container.cgroup.cpus = cpus;
  write_cgroup(pods_.at(pod_name), container);
}

ScriptedNode::Container ScriptedNode::get(const std::string& pod, const std::string& name) {
  const std::lock_guard lock(mutex_);
  return pods_.at(pod).containers.at(name);
}

bool ScriptedNode::comes_to(const std::string& pod, const std::string& cpus) {
  if (eventually([&] { return get(pod).cgroup.cpus.str() == cpus; })) return true;
  fmt::print(stderr, "{} has CPUs {}\n", pod, get(pod).cgroup.cpus.str());
  return false;
}

void ScriptedNode::with_nri(const std::function<void(ScriptedNri&)>& action) {
  const std::lock_guard lock(mutex_);
  action(*nri_);
}

bool ScriptedNode::nri_connected() {
  const std::lock_guard lock(mutex_);
  return nri_->connected();
}

void ScriptedNode::set_cpu_policy(const std::string& policy) const {
  must(write_file(root() + "/var/lib/kubelet/cpu_manager_state",
                  R"({"policyName": ")" + policy + R"("})"));
}

void ScriptedNode::set_topology_policy(const std::string& policy) const {
  must(write_file(
      root() + "/var/lib/kubelet/config.yaml",
      "kind: KubeletConfiguration\nreservedSystemCPUs: 0,16\ntopologyManagerPolicy: " + policy));
}

std::string ScriptedNode::cgroup_directory(const std::string& pod) {
  const std::lock_guard lock(mutex_);
  return root() + "/sys/fs/cgroup" + pods_.at(pod).cgroup() + '/' +
         pods_.at(pod).containers.at("main").id;
}

Words ScriptedNode::flags() const {
  return {"--host-root", root(),      "--topology", root() + "/topology.xml",
          "--state-dir", state_dir(), "--config",   root() + "/config.yaml"};
}

}  // namespace berth::test
