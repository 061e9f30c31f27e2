#include "demo/simulated_node.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/os/files.h"
#include "base/status.h"
#include "model/cgroup_path.h"
#include "providers/dra/checkpoint.h"
#include "providers/kubelet/checkpoints.h"

namespace berth::demo {
namespace {

constexpr int kFirstPid = 1000;
constexpr std::uint64_t kPodMemory = 4 * kGiB;

using Files = std::map<std::string, std::string>;

absl::Status write_all(const std::string& directory, const Files& files) {
  for (const auto& [name, content] : files) RETURN_IF_ERROR(write_file(directory + name, content));
  return absl::OkStatus();
}

template <typename Message>
void add_devices(const Machine& machine, const std::vector<int>& gpus, const std::vector<int>& vfs,
                 Message& message) {
  const auto add = [&](const char* resource, const std::string& id, int node) {
    podresources::ContainerDevices& entry = *message.add_devices();
    entry.set_resource_name(resource);
    entry.add_device_ids(id);
    entry.mutable_topology()->add_nodes()->set_id(node);
  };
  for (const int gpu : gpus)
    add("nvidia.com/gpu", Machine::gpu_uuid(gpu), gpu / machine.gpus_per_node);
  for (const int vf : vfs)
    add("example.com/rdma", machine.vf_address(vf), vf / machine.vfs_per_node);
}

// As the kubelet does, this gives each device the CDI names of those before it too.
void add_claim(const PreparedClaim& claim, podresources::ContainerResources& container) {
  if (claim.devices.empty()) return;
  podresources::DynamicResource& entry = *container.add_dynamic_resources();
  entry.set_claim_namespace(claim.namespace_name);
  entry.set_claim_name(claim.name);
  std::map<std::string, podresources::ClaimResource> last_of_driver;
  for (const ClaimedDevice& device : claim.devices) {
    podresources::ClaimResource& resource = last_of_driver[device.driver];
    resource.set_driver_name(device.driver);
    resource.set_pool_name(device.pool);
    resource.set_device_name(device.device);
    resource.add_cdi_devices()->set_name(device.cdi_names.front());
    *entry.add_claim_resources() = resource;
  }
}

void set_memory(std::uint64_t bytes, int node, podresources::ContainerMemory& block) {
  block.set_memory_type("memory");
  block.set_size(bytes);
  block.mutable_topology()->add_nodes()->set_id(node);
}

std::vector<int> below(int count) {
  const CpuSet numbers = CpuSet::range(0, count - 1);
  return {numbers.begin(), numbers.end()};
}

// As long as the real file, which has some thirty counters.
std::string numa_stat(const Machine& machine, int home) {
  std::string text;
  for (int line = 0; line < 28; ++line) {
    text += line == 0 ? "anon" : fmt::format("counter_{}", line);
    for (int node = 0; node < machine.nodes(); ++node)
      text += fmt::format(" N{}={}", node, line == 0 && node == home ? kPodMemory / 2 : 0);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string SimulatedNode::Running::uid() const {
  return fmt::format("de300000-0000-4000-8000-{:012x}", serial);
}

std::string SimulatedNode::Running::container_id() const {
  return fmt::format("c{:07x}{:056x}", serial, 0);
}

std::string SimulatedNode::Running::cgroups_path() const {
  std::string slice_uid = uid();
  std::ranges::replace(slice_uid, '-', '_');
  return fmt::format("kubepods-{}pod{}.slice:cri-containerd:{}",
                     plan.cpus.empty() ? "burstable-" : "", slice_uid, container_id());
}

SimulatedNode::SimulatedNode(std::string root, const Machine& machine)
    : root_(std::move(root)),
      machine_(machine),
      kubelet_(root_ + "/var/lib/kubelet/pod-resources/kubelet.sock"),
      runtime_(root_ + "/run/containerd/containerd.sock") {}

absl::Status SimulatedNode::start() {
  RETURN_IF_ERROR(write_machine());
  kubelet_.set_allocatable(allocatable());
  RETURN_IF_ERROR(publish());
  RETURN_IF_ERROR(runtime_.start());
  return kubelet_.start();
}

void SimulatedNode::add(const PodPlan& plan) {
  remove(plan.name);
  pods_[plan.name] = {.plan = plan, .serial = ++serials_};
}

void SimulatedNode::remove(const std::string& name) {
  if (!pods_.contains(name)) return;
  leftovers_.push_back(parent_of(cgroup_directory(name)));
  leftovers_.push_back(fmt::format("{}/proc/{}", root_, pid_of(name)));
  if (uses_dra) leftovers_.push_back(cdi_spec_path(pods_.at(name)));
  pods_.erase(name);
}

absl::Status SimulatedNode::publish() {
  for (const std::string& directory : std::exchange(leftovers_, {})) remove_tree(directory);
  CpuCheckpoint checkpoint{.policy = "static", .shared_pool = machine_.all_cpus()};
  for (const auto& [name, pod] : pods_) {
    if (pod.plan.cpus.empty()) continue;
    checkpoint.entries[pod.uid()]["main"] = pod.plan.cpus;
    checkpoint.shared_pool -= pod.plan.cpus;
  }
  for (auto& [name, pod] : pods_) RETURN_IF_ERROR(write_container(pod, checkpoint.shared_pool));
  if (uses_dra) RETURN_IF_ERROR(write_claims());
  runtime_.set_pods(runtime_pods());
  kubelet_.set_list(list());
  return write_file(root_ + "/var/lib/kubelet/" + kCpuCheckpointName, to_json(checkpoint));
}

std::string SimulatedNode::cgroup_of(const std::string& pod) const {
  return expand_cgroups_path(pods_.at(pod).cgroups_path());
}

std::string SimulatedNode::cgroup_directory(const std::string& pod) const {
  return root_ + "/sys/fs/cgroup" + cgroup_of(pod);
}

int SimulatedNode::pid_of(const std::string& pod) const { return kFirstPid + pods_.at(pod).serial; }

PreparedClaim SimulatedNode::claim_of(const Running& pod) const {
  PreparedClaim claim{.namespace_name = pod.plan.namespace_name,
                      .name = pod.plan.name + "-devices",
                      .pod_uids = {pod.uid()}};
  const auto add = [&](const std::string& driver, const std::string& device) {
    claim.drivers.insert(driver);
    claim.devices.push_back(
        {.driver = driver,
         .pool = "demo",
         .device = device,
         .cdi_names = {fmt::format("example.com/claim={}-{}", pod.uid(), device)}});
  };
  for (const int gpu : pod.plan.gpus) add("gpu.nvidia.com", fmt::format("gpu-{}", gpu));
  for (const int vf : pod.plan.vfs) {
    std::string address = machine_.vf_address(vf);
    std::ranges::replace_if(address, [](char c) { return c == ':' || c == '.'; }, '-');
    add("sriovnetwork.k8snetworkplumbingwg.io", address);
  }
  return claim;
}

std::string SimulatedNode::cdi_spec_path(const Running& pod) const {
  return fmt::format("{}/var/run/cdi/claim_{}.yaml", root_, pod.uid());
}

absl::Status SimulatedNode::write_claims() const {
  std::vector<PreparedClaim> claims;
  for (const auto& [name, pod] : pods_) {
    if (pod.plan.gpus.empty() && pod.plan.vfs.empty()) continue;
    std::string spec = "cdiVersion: 0.5.0\nkind: example.com/claim\ndevices:\n";
    for (const ClaimedDevice& device : claims.emplace_back(claim_of(pod)).devices) {
      const std::string edits =
          device.device.starts_with("gpu-")
              ? fmt::format("deviceNodes: [{{path: /dev/nvidia{}}}]", device.device.substr(4))
              : fmt::format("env: [VF={}]", device.device);
      spec += fmt::format("- {{name: {}-{}, containerEdits: {{{}}}}}\n", pod.uid(), device.device,
                          edits);
    }
    if (!exists(cdi_spec_path(pod))) RETURN_IF_ERROR(write_file(cdi_spec_path(pod), spec));
  }
  return write_file(root_ + "/var/lib/kubelet/" + kDraCheckpointName, print_dra_checkpoint(claims));
}

absl::Status SimulatedNode::write_machine() const {
  Files files = {
      {"/topology.xml", machine_.hwloc_xml()},
      {"/sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory\n"},
      {"/var/lib/kubelet/config.yaml",
       "cpuManagerPolicy: static\nmemoryManagerPolicy: Static\ntopologyManagerPolicy: "
       "best-effort\n"},
  };
  files.merge(machine_.driver_files());
  return write_all(root_, files);
}

absl::Status SimulatedNode::write_container(Running& pod, const CpuSet& shared) const {
  const bool pinned = !pod.plan.cpus.empty();
  const CpuSet& cpuset = pinned ? pod.plan.cpus : shared;
  const CpuSet before = std::exchange(pod.cpuset, cpuset);
  if (before == cpuset) return absl::OkStatus();
  const std::string cgroup = cgroup_directory(pod.plan.name);
  RETURN_IF_ERROR(write_file(cgroup + "/cpuset.cpus.effective", cpuset.str() + '\n'));
  if (!before.empty()) return absl::OkStatus();

  const NodeSet mems = pinned ? NodeSet{pod.plan.node} : NodeSet::range(0, machine_.nodes() - 1);
  RETURN_IF_ERROR(write_all(
      cgroup,
      {{"/cpuset.mems.effective", mems.str() + '\n'},
       {"/memory.numa_stat", numa_stat(machine_, pod.plan.node)},
       {"/cpu.stat", fmt::format("nr_periods 1000\nnr_throttled {0}\nthrottled_usec {0}0000\n",
                                 pod.plan.throttled_periods)},
       {"/cpu.pressure", fmt::format("some avg10=0.00 avg60={0}.00 avg300=0.00 total={0}000000\n",
                                     pinned ? 0 : 7)}}));
  return write_all(fmt::format("{}/proc/{}", root_, pid_of(pod.plan.name)),
                   {{"/cgroup", "0::" + expand_cgroups_path(pod.cgroups_path()) + '\n'},
                    {"/comm", "main\n"},
                    {"/status", fmt::format("NSpid:\t{}\t1\n", pid_of(pod.plan.name))}});
}

podresources::AllocatableResourcesResponse SimulatedNode::allocatable() const {
  podresources::AllocatableResourcesResponse reply;
  for (const int cpu : machine_.all_cpus() - machine_.cores(0, 0, 1)) reply.add_cpu_ids(cpu);
  for (int node = 0; node < machine_.nodes(); ++node)
    set_memory(Machine::kNodeMemory - (2 * kGiB), node, *reply.add_memory());
  if (!uses_dra) add_devices(machine_, below(machine_.gpus()), below(machine_.vfs()), reply);
  return reply;
}

podresources::ListPodResourcesResponse SimulatedNode::list() const {
  podresources::ListPodResourcesResponse reply;
  for (const auto& [name, pod] : pods_) {
    podresources::PodResources& entry = *reply.add_pod_resources();
    entry.set_name(name);
    entry.set_namespace_(pod.plan.namespace_name);
    podresources::ContainerResources& container = *entry.add_containers();
    container.set_name("main");
    for (const int cpu : pod.plan.cpus) container.add_cpu_ids(cpu);
    if (!pod.plan.cpus.empty()) set_memory(kPodMemory, pod.plan.node, *container.add_memory());
    if (uses_dra)
      add_claim(claim_of(pod), container);
    else
      add_devices(machine_, pod.plan.gpus, pod.plan.vfs, container);
  }
  return reply;
}

RuntimeReading SimulatedNode::runtime_pods() const {
  RuntimeReading reading;
  for (const auto& [name, pod] : pods_) {
    reading.pods.push_back(
        {.ref = {.namespace_name = pod.plan.namespace_name, .name = name, .uid = pod.uid()},
         .sandbox_id = 'a' + pod.container_id().substr(1),
         .ready = true,
         .created_ns = pod.serial,
         .labels = {{"app", name},
                    {"pod-template-hash", "5d8f7c9b6d"},
                    {"io.kubernetes.pod.name", name},
                    {"io.kubernetes.pod.namespace", pod.plan.namespace_name},
                    {"io.kubernetes.pod.uid", pod.uid()}},
         .annotations = {{"kubernetes.io/config.seen", "2026-01-01T00:00:00.000000000Z"},
                         {"kubernetes.io/config.source", "api"}},
         .containers = {{.id = pod.container_id(),
                         .name = "main",
                         .state = ContainerState::kRunning,
                         .cgroup = pod.cgroups_path()}}});
  }
  return reading;
}

}  // namespace berth::demo
