#include "agent/allocate/repair.h"

#include <algorithm>

#include "model/device_index.h"
#include "model/dra_drivers.h"

namespace berth::allocate {
namespace {

bool has_drifted(const NodeView& view, const PodView& pod, const ContainerView& container) {
  return std::ranges::any_of(view.findings, [&](const Finding& finding) {
    return (finding.kind == "cpuset_drift" || finding.kind == "mems_drift") &&
           finding.subject.name == container.name && finding.subject.pod.may_be(pod.ref);
  });
}

// The kubelet's assignment leaves out GPU memory, and a repair must not take that away.
NodeSet repaired_mems(const ContainerView& container, const Topology& topology) {
  const NodeSet assigned = nodes_of(container.memory);
  return assigned.empty() ? assigned : assigned | gpu_memory_nodes(container.devices, topology);
}

Finding not_repaired(ContainerRef container) {
  return {.kind = "placement_blocked",
          .subject = std::move(container),
          .message =
              "Its drift is not repaired: a runtime hook may have given it a GPU, which an "
              "update would take away.",
          .remedy = "Restart the container."};
}

}  // namespace

void Repair::add_desired(Context& context, Desired& desired) {
  const NodeView& view = context.view();
  const std::shared_ptr<const RuntimeReading>& listing = context.node.readings.runtime;
  const bool list_is_reliable = context.node.ready && !view.kubelet.settling;
  std::map<std::string, std::optional<bool>> tracked;
  std::vector<ListedContainer> to_describe;
  findings_.clear();
  // That driver writes cpusets too, so a repair would only start a fight.
  if (context.has_dra_driver(kCpuDriver)) {
    findings_.push_back(
        {.severity = Severity::kWarning,
         .kind = "placement_blocked",
         .message =
             "Berth repairs no cpuset, since the DRA driver dra.cpu sets cpusets on this node.",
         .remedy = "Switch repair off for this node, or keep the driver off it."});
    return;
  }
  for_each_container(view, [&](const PodView& pod, const ContainerView& container) {
    if (!container.running() || !container.pinned() || container.placed_by_berth) return;
    const bool drifted = has_drifted(view, pod, container);
    // One that has been repaired stays in the list, so that a writer that keeps at it is noticed.
    if (!drifted && !has_gpu_hook_.contains(container.id)) return;
    const ContainerRef ref = ref_of(pod, &container);
    const std::optional<bool> has_hook = tracked[container.id] = has_gpu_hook_[container.id];
    const bool is_safe = context.settings.update_gpu_containers || has_hook == false;
    if (drifted && !is_safe && has_hook) findings_.push_back(not_repaired(ref));
    if (const RuntimeContainer* listed = listing->find_container(ref);
        listed != nullptr && list_is_reliable && !is_safe && !has_hook)
      to_describe.push_back({.pod = listing->find_pod(pod.ref.uid), .container = listed});
    desired.cpusets.push_back(
        {.container = ref,
         .cgroup = container.cgroup.path,
         .allocated_by = AllocatedBy::kKubelet,
         .pin = {.cpus = container.cpus & view.topology->online,
                 .mems = repaired_mems(container, *view.topology)},
         .is_exclusive = true,
         .may_update = drifted && is_safe && list_is_reliable && !pod.unconfirmed});
  });
  has_gpu_hook_ = std::move(tracked);
  if (to_describe.empty() || describing_ != 0) return;
  describing_ = context.new_ticket();
  context.emit(DescribeContainers{
      .ticket = describing_, .listing = listing, .containers = std::move(to_describe)});
}

bool Repair::take(const Context& context, const ContainersDescribed& described) {
  if (described.ticket != describing_) return false;
  describing_ = 0;
  bool learnt = false;
  for (const auto& [ref, spec] : described.containers) {
    if (!spec.ok() || !has_gpu_hook_.contains(ref.id)) continue;
    const KubeletDevices devices =
        find_kubelet_devices({.ref = ref}, context.view(), true, *context.kubelet);
    has_gpu_hook_[ref.id] = may_have_gpu_hook(*spec, devices, *context.view().topology);
    learnt = true;
  }
  return learnt;
}

}  // namespace berth::allocate
