#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "agent/reconcile/checks/check.h"
#include "base/text.h"

namespace berth {
namespace {

using Amounts = std::map<int, std::uint64_t>;  // By node or socket.

// The resources of a container, or of a pod that has a pod-level allocation.
struct Spread {
  CpuSet cpus;
  std::vector<MemoryBlock> memory;
  std::vector<DeviceRef> devices;
};

struct Fault {
  std::string text;
  bool across_sockets = false;
};

// How many NUMA nodes or sockets beyond `base` it takes to supply `need`, taking the largest first.
template <typename Set>
int extra_groups(std::uint64_t need, const Amounts& room, const Set& base) {
  std::uint64_t have = 0;
  std::vector<std::uint64_t> others;
  for (const auto& [id, amount] : room) {
    if (base.contains(id)) {
      have += amount;
    } else if (amount > 0) {
      others.push_back(amount);
    }
  }
  std::ranges::sort(others, std::greater());
  std::size_t extra = 0;
  while (have < need && extra < others.size()) have += others[extra++];
  return static_cast<int>(extra);
}

class Judge {
 public:
  explicit Judge(const NodeView& view) : view_(&view), topology_(view.topology.get()) {
    for (const NumaResource& row : view.resources) {
      if (!row.node) continue;
      const std::uint64_t amount = row.allocatable.value_or(row.capacity.value_or(0));
      node_room_[row.resource][*row.node] = amount;
      const SocketSet sockets = topology_->sockets_of(NodeSet{*row.node});
      for (const int socket : sockets) {
        socket_room_[row.resource][socket] += amount / static_cast<std::uint64_t>(sockets.size());
      }
    }
  }

  // `scope` is what the kubelet sized its choice of nodes for: the same, or the whole pod.
  std::vector<Fault> faults(const Spread& placement, const Spread& scope) {
    std::vector<Fault> found;
    const NodeSet nodes = topology_->nodes_of(placement.cpus);
    if (nodes.empty()) return found;
    judge_devices(placement, nodes, found);
    judge_memory(placement, scope, nodes, found);
    judge_span(placement, scope, nodes, found);
    return found;
  }

 private:
  void judge_devices(const Spread& placement, const NodeSet& nodes,
                     std::vector<Fault>& found) const {
    std::vector<std::string> far;
    bool across_sockets = false;
    for (const DeviceRef& device : placement.devices) {
      const NodeSet homes = topology_->home_nodes(device.nodes);
      if (homes.empty() || homes.intersects(nodes) || is_cpu_token(device) || device.is_uncertain)
        continue;
      far.push_back(fmt::format(
          "{} {}{} is on {}", device.resource, device.is_swapped ? device.pci_address : device.id,
          device.is_swapped ? ", which HAMi gave it," : "", name_nodes(device.nodes)));
      across_sockets =
          across_sockets || !topology_->sockets_of(homes).intersects(topology_->sockets_of(nodes));
    }
    if (!far.empty()) found.push_back({name_some(far), across_sockets});
  }

  void judge_memory(const Spread& placement, const Spread& scope, const NodeSet& nodes,
                    std::vector<Fault>& found) {
    const NodeSet pinned = nodes_of(placement.memory);
    NodeSet remote;
    for (const int node : pinned) {
      const NodeSet homes = topology_->home_nodes({node});
      if (!homes.empty() && !homes.intersects(nodes)) remote.insert(node);
    }
    // Memory that is too large for the CPUs' nodes has to spill, but not to leave them altogether.
    if (remote.empty() ||
        (remote != pinned && remote.size() <= extra_for_memory(scope, node_room_, nodes))) {
      return;
    }
    const SocketSet sockets = topology_->sockets_of(nodes);
    const int other_sockets = (topology_->sockets_of(remote) - sockets).size();
    const bool none_near = !topology_->sockets_of(pinned).intersects(sockets);
    found.push_back({"its memory is pinned to " + name_nodes(pinned),
                     none_near || other_sockets > extra_for_memory(scope, socket_room_, sockets)});
  }

  void judge_span(const Spread& placement, const Spread& scope, const NodeSet& nodes,
                  std::vector<Fault>& found) {
    const KubeletSettings& kubelet = view_->kubelet.settings;
    if (nodes.size() == 1 ||
        (kubelet.has_cpu_option("distribute-cpus-across-numa") && is_even(placement.cpus)))
      return;
    const NodeSet wanted = nodes_wanted_by_devices(scope, nodes);
    const int needed = groups_needed(scope, node_room_, wanted);
    const bool across_sockets = topology_->sockets_of(nodes).size() >
                                groups_needed(scope, socket_room_, topology_->sockets_of(wanted));
    if (nodes.size() <= needed || (!across_sockets && kubelet.has_cpu_option("align-by-socket")))
      return;
    found.push_back({fmt::format("its size and devices need only {}",
                                 count_of(static_cast<std::size_t>(needed), "NUMA node")),
                     across_sockets});
  }

  // Whether the CPUs are spread as distribute-cpus-across-numa spreads them: no node has more than
  // one core above another.
  [[nodiscard]] bool is_even(const CpuSet& cpus) const {
    std::vector<int> shares;
    for (const NumaNode& node : topology_->nodes) {
      if (node.cpus.intersects(cpus)) shares.push_back((node.cpus & cpus).size());
    }
    return std::ranges::max(shares) - std::ranges::min(shares) <=
           topology_->whole_cores({cpus.first()}).size();
  }

  // A device that is on several NUMA nodes is aligned with any one of them.
  [[nodiscard]] NodeSet nodes_wanted_by_devices(const Spread& placement,
                                                const NodeSet& nodes) const {
    NodeSet wanted;
    for (const bool has_choice : {false, true}) {
      for (const DeviceRef& device : placement.devices) {
        if (is_cpu_token(device)) continue;
        const NodeSet homes = topology_->home_nodes(device.nodes) & nodes;
        if (!homes.empty() && (homes.size() > 1) == has_choice && !homes.intersects(wanted)) {
          wanted.insert(homes.first());
        }
      }
    }
    return wanted;
  }

  using Room = std::map<std::string, Amounts, std::less<>>;  // By resource.

  template <typename Set>
  static int extra_for_memory(const Spread& placement, Room& room, const Set& base) {
    int extra = 0;
    for (const MemoryBlock& block : placement.memory) {
      extra = std::max(extra, extra_groups(block.bytes, room[block.type], base));
    }
    return extra;
  }

  template <typename Set>
  static int groups_needed(const Spread& placement, Room& room, const Set& base) {
    const int for_cpus = extra_groups(static_cast<std::uint64_t>(placement.cpus.size()),
                                      room[std::string(kCpuResource)], base);
    return base.size() + std::max(for_cpus, extra_for_memory(placement, room, base));
  }

  const NodeView* view_;
  const Topology* topology_;
  Room node_room_;
  Room socket_room_;
};

Spread whole_pod(const PodView& pod) {
  Spread whole{.cpus = pod.exclusive_cpus(), .memory = pod.pod_level.memory};
  for (const ContainerView& container : pod.containers) {
    whole.devices.insert(whole.devices.end(), container.devices.begin(), container.devices.end());
    if (!pod.pod_level.memory.empty()) continue;
    for (const MemoryBlock& block : container.memory) {
      auto sum = std::ranges::find(whole.memory, block.type, &MemoryBlock::type);
      if (sum == whole.memory.end()) sum = whole.memory.insert(sum, {.type = block.type});
      sum->bytes += block.bytes;
      sum->nodes |= block.nodes;
    }
  }
  return whole;
}

bool has_distant_claim(const Topology& topology, const ContainerView& container) {
  return std::ranges::any_of(container.devices, [&](const DeviceRef& device) {
    const NodeSet homes = topology.home_nodes(device.nodes);
    return device.from_dra && !homes.empty() &&
           !homes.intersects(topology.nodes_of(container.cpus));
  });
}

const char* remedy_for_claim(const ContainerView& container) {
  if (!container.cpu_claim.empty())
    return "Claim the CPUs and the devices together, with a matchAttribute constraint on their "
           "NUMA "
           "node.";
  if (container.placed_by_berth)
    return "The scheduler chooses claimed devices without regard to free CPUs, and Berth can only "
           "follow. Recreate the pod when their NUMA node has room, or give its claim a constraint "
           "that keeps them on one.";
  return "DRA gives the kubelet no NUMA hints, so no topology policy can help. Let Berth enforce, "
         "which places CPUs beside claimed devices, or claim the CPUs too through the driver "
         "dra.cpu.";
}

std::string remedy_for(const NodeView& view, const ContainerView* container) {
  const KubeletSettings& kubelet = view.kubelet.settings;
  if (container != nullptr &&
      (!container->cpu_claim.empty() || has_distant_claim(*view.topology, *container)))
    return remedy_for_claim(*container);
  if (container != nullptr && std::ranges::any_of(container->devices, &DeviceRef::is_swapped))
    return "HAMi chooses the GPU without regard to the CPUs, so no topology policy can help. Name "
           "a "
           "GPU beside them in the pod's nvidia.com/use-gpuuuid annotation, or give the pod no "
           "exclusive CPUs.";
  const bool is_berths = container != nullptr && container->placed_by_berth;
  const bool is_steered = is_berths && kubelet.topology_policy != "none" &&
                          std::ranges::any_of(container->devices, is_cpu_token);
  if (is_berths && !is_steered)
    return container->devices.empty()
               ? "Recreate the pod when one NUMA node has room for it. To have such pods refused "
                 "instead, give their rule align: numa and on_failure: fail."
               : "With its CPU policy off, the kubelet chooses devices without regard to free "
                 "CPUs, "
                 "and Berth can only follow. To steer it, set cpu_resource, have the pod request "
                 "that, and give the kubelet a topology policy other than none.";
  const std::string policy = kubelet.topology_policy.value_or("");
  if (policy == "restricted" || policy == "single-numa-node") {
    return "Recreate the pod. If it lands the same way, check that its device plugins report the "
           "right NUMA nodes: the kubelet aligns only what they report.";
  }
  return "Recreate the pod when one NUMA node has room for it. To have such pods refused instead, "
         "set "
         "the kubelet's topologyManagerPolicy to restricted or single-numa-node.";
}

}  // namespace

Findings find_numa_misaligned(const CheckInput& input) {
  const NodeView& view = input.view;
  Judge judge(view);
  Findings found;
  const auto examine = [&](const PodView& pod, const ContainerView* container,
                           const Spread& placement, const Spread& scope) {
    std::vector<std::string> reasons;
    bool across_sockets = false;
    for (Fault& fault : judge.faults(placement, scope)) {
      reasons.push_back(std::move(fault.text));
      across_sockets = across_sockets || fault.across_sockets;
    }
    if (reasons.empty()) return;
    found.push_back(
        {.severity = across_sockets ? Severity::kWarning : Severity::kInfo,
         .subject = ref_of(pod, container),
         .message = fmt::format("It has {} on {}, but {} ({}).", name_cpus(placement.cpus),
                                name_nodes(view.topology->nodes_of(placement.cpus)),
                                fmt::join(reasons, ", and "),
                                across_sockets ? "across sockets" : "within one socket"),
         .remedy = remedy_for(view, container)});
  };
  const bool pod_scope = view.kubelet.settings.topology_scope == "pod" &&
                         view.kubelet.settings.topology_policy != "none";
  for (const PodView& pod : view.pods) {
    if (!pod.is_active() || pod.exclusive_cpus().empty()) continue;
    const Spread whole = whole_pod(pod);
    const bool pod_level = !pod.pod_level.cpus.empty();
    const std::size_t before = found.size();
    if (pod_level) examine(pod, nullptr, whole, whole);
    if (found.size() > before) continue;
    for (const ContainerView& container : pod.containers) {
      const Spread own{
          .cpus = container.cpus, .memory = container.memory, .devices = container.devices};
      examine(pod, &container, own, pod_level || pod_scope ? whole : own);
    }
  }
  return found;
}

}  // namespace berth
