#include "agent/daemon/node_inspector.h"

#include "base/status.h"
#include "providers/cgroup/pins.h"
#include "providers/hardware/available_memory.h"

namespace berth {
namespace {

// By default containerd does not tell a container's hugepages. Its pod's limit bounds them.
void add_pod_hugepages(const CgroupTree& tree, const Topology& topology, RuntimeSpec& container) {
  for (const std::string& pool : topology.hugepage_pools()) {
    if (container.hugepages.contains(pool)) continue;
    if (const auto limit = read_hugepage_limit(tree, parent_of(container.cgroup), pool))
      container.hugepages[pool] = *limit;
  }
}

absl::Status check_runtime_answers(RuntimeDetails& runtime, const std::string& socket) {
  RETURN_IF_ERROR(runtime.open(socket));
  return runtime.check_it_answers();
}

}  // namespace

void NodeInspector::refresh_kubelet(const std::vector<std::string>& kubelet_sockets) {
  const std::string path = paths_.likely_kubelet_socket(kubelet_sockets);
  const Endpoint socket{.path = path, .identity = identify(path).value_or(FileIdentity())};
  // A kubelet with a new socket has restarted, perhaps with another config.
  const bool restarted = std::exchange(kubelet_socket_, socket) != socket;
  if (restarted) files_.read_settings(path);
  if (files_.refresh() || restarted)
    kubelet_ = std::make_shared<const KubeletState>(files_.state());
}

allocate::NodeInspected NodeInspector::inspect(const allocate::InspectNode& request,
                                               const std::vector<std::string>& kubelet_sockets) {
  refresh_kubelet(kubelet_sockets);
  const auto tree = CgroupTree::find(root_);
  allocate::NodeInspected result{
      .ticket = request.ticket, .status = tree.status(), .kubelet = kubelet_};
  for (const RuntimeSpec& container : request.containers)
    result.containers.push_back({.spec = container});
  if (request.wants_available_memory)
    result.available_memory = read_available_memory(root_, *request.topology);
  if (!tree.ok()) return result;

  std::optional<std::map<std::string, std::string>> searched;
  for (auto& [spec, actual] : result.containers) {
    if (spec.cgroup.empty()) {
      if (!searched) searched = tree->search();
      spec.cgroup = (*searched)[spec.ref.id];
    }
    add_pod_hugepages(*tree, *request.topology, spec);
    // NRI's value is that of the pod's creation, and a resize changes only the cgroup's.
    if (const auto limit = read_cpu_limit(*tree, parent_of(spec.cgroup))) spec.pod_milli = limit;
    actual = read_pin(*tree, spec.cgroup);
  }
  for (const std::string& cgroup : request.cgroups_to_find) {
    if (cgroup.empty() || !is_directory(tree->directory("cpuset", cgroup)))
      result.missing_cgroups.insert(cgroup);
  }
  return result;
}

allocate::ContainersDescribed describe_containers(RuntimeDetails& runtime,
                                                  const allocate::DescribeContainers& request) {
  const std::string& socket = request.listing->socket;
  allocate::ContainersDescribed result{.ticket = request.ticket, .status = runtime.open(socket)};
  constexpr std::size_t kAtOnce = 32;
  for (std::span left(request.containers); !left.empty() && result.status.ok();) {
    const auto batch = left.first(std::min(kAtOnce, left.size()));
    left = left.subspan(batch.size());
    std::vector<absl::StatusOr<RuntimeSpec>> specs = runtime.describe(batch);
    // A call that has timed out on one container says nothing about the others.
    if (std::ranges::any_of(specs, [](const auto& spec) {
          return absl::IsUnavailable(spec.status()) || absl::IsCancelled(spec.status()) ||
                 absl::IsDeadlineExceeded(spec.status());
        }))
      result.status = check_runtime_answers(runtime, socket);
    for (std::size_t i = 0; i < batch.size() && result.status.ok(); ++i)
      result.containers.emplace_back(batch[i].ref(), std::move(specs[i]));
  }
  return result;
}

}  // namespace berth
