#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/shared_value.h"
#include "model/device_keys.h"
#include "model/finding.h"
#include "model/readings.h"

namespace berth {

// The smallest part of the machine that has a container's CPUs, memory and devices.
enum class Alignment : std::uint8_t { kNuma, kSocket, kNone };

struct ContainerView {
  std::string name;
  bool listed = true;  // The kubelet's List omits init and ephemeral containers.
  CpuSet cpus;
  std::vector<std::int64_t> impossible_cpus;
  std::vector<MemoryBlock> memory;
  std::vector<DeviceRef> devices;
  // Those that it has with DRA's admin access. It takes them from nobody, so no check judges them.
  std::vector<DeviceRef> admin_devices;
  std::string cpu_claim;               // "namespace/name", if its CPUs are from the driver dra.cpu.
  std::optional<Alignment> alignment;  // Only if it is pinned.
  bool placed_by_berth = false;        // Berth, not the kubelet, assigned its CPUs.
  bool pin_is_leftover = false;        // Berth pinned it while enforcing, and no longer enforces.
  SharedValue<Placement> placement;    // What Berth's policy chose, enforced or not.

  // From the runtime and the kernel; empty without them.
  std::string id;
  ContainerState state = ContainerState::kUnknown;
  Cgroup cgroup;
  bool asks_for_shared_cpus = false;  // Of CRI-O, beside its exclusive ones.

  // From the API server; empty without it.
  std::optional<Role> role;
  Resources requests;

  [[nodiscard]] bool pinned() const { return !cpus.empty() || !memory.empty(); }
  [[nodiscard]] bool holds_anything() const { return pinned() || !devices.empty(); }
  [[nodiscard]] bool running() const { return state == ContainerState::kRunning; }
  bool operator==(const ContainerView&) const = default;
};

enum class PodState : std::uint8_t { kUnknown, kRunning, kFinished };

struct PodView {
  PodRef ref;
  bool listed = true;        // If not, only the runtime knows it.
  bool unconfirmed = false;  // See Pod::unconfirmed.
  Holdings pod_level;
  // CPUs still assigned to the pod's init containers, and to no listed container.
  CpuSet init_cpus;
  std::vector<ContainerView> containers;
  std::string wire;
  char mark = 0;  // See mark_pods(). 0 if it has none.

  // From the runtime; empty without it.
  std::string qos_class;
  PodState state = PodState::kUnknown;
  std::int64_t created_ns = 0;
  Labels labels;  // Labels and annotations have only the keys that the config allows.
  Labels annotations;

  // From the API server; empty without it.
  bool deleting = false;
  Resources pod_requests;  // Of spec.resources.

  // Whether the pod still occupies the resources that the kubelet lists for it.
  [[nodiscard]] bool is_active() const { return state != PodState::kFinished; }
  // All the CPUs that are kept from the shared pool for it.
  [[nodiscard]] CpuSet exclusive_cpus() const;
  bool operator==(const PodView&) const = default;
};

// In threads, bytes or device ids. An absent amount is unknown.
struct NumaResource {
  std::optional<int> node;
  std::string resource;
  std::optional<std::uint64_t> capacity;
  std::optional<std::uint64_t> allocatable;
  std::optional<std::uint64_t> assigned;
  bool operator==(const NumaResource&) const = default;
};

struct KubeletView {
  bool known = false;  // If not, the view's pods are unknown, not absent.
  bool settling = false;
  KubeletSettings settings;
  std::optional<CpuSet> shared_cpus;
  bool shared_pool_is_empty = false;
  CpuSet unlisted_cpus;  // In the checkpoint, but not in List.
  std::vector<NodeSet> memory_groups;
  std::optional<CpuSet> kubepods_cpus;  // Set if that cgroup has only some of the online CPUs.
  bool operator==(const KubeletView&) const = default;
};

struct EnforcementView {
  Mode mode = Mode::kObserve;
  std::string policy;
  std::string channel;
  std::map<std::string, CpuSet> pools;
  CpuSet withheld;
  bool is_shadow = false;  // As in PlacementReading.
  bool operator==(const EnforcementView&) const = default;
};

struct UnknownCheck {
  std::string_view kind;
  std::string_view missing;  // The name of a source, or of a file of the kubelet's.
  // The node lacks the hardware that the check is about, so it is not worth mentioning.
  bool is_inapplicable = false;
  bool operator==(const UnknownCheck&) const = default;
};

// Everything that is known of the node at one revision. Immutable once published.
struct NodeView {
  std::uint64_t revision = 0;
  std::shared_ptr<const Topology> topology;  // Never null. With what the GPU drivers add.
  KubeletView kubelet;
  EnforcementView enforcement;
  std::vector<PodView> pods;  // Sorted by namespace and name, which two may share.
  std::string list_unknown_fields;
  std::optional<Allocatable> allocatable;
  std::vector<DeviceRef> allocatable_devices;  // What device plugins offer, held or not.
  // The same for DRA drivers. A GPU driver whose ResourceSlices are unknown is taken to have each
  // of its vendor's GPUs that no plugin offers, and those have their PCI addresses as ids.
  std::vector<DeviceRef> dra_devices;
  // Those that are registered, have published a device or have given one out.
  std::set<std::string, std::less<>> dra_drivers;
  std::vector<NumaResource> resources;
  std::vector<Finding> findings;
  std::vector<Finding> preview_findings;  // What a dry run would lead to, if it were enforced.
  std::vector<UnknownCheck> unknown_checks;
  std::vector<Silence> silences;  // Those in force that have a reason or an end.

  // The CPUs that the kernel lets a pod use.
  [[nodiscard]] const CpuSet& cpus_for_pods() const {
    return kubelet.kubepods_cpus ? *kubelet.kubepods_cpus : topology->online;
  }
  // Null if the device is unresolved.
  [[nodiscard]] const Device* hardware_of(const DeviceRef& device) const {
    return topology->find_device(device.pci_address);
  }
  bool operator==(const NodeView&) const = default;
};

// `container` is null for the whole pod.
inline ContainerRef ref_of(const PodView& pod, const ContainerView* container) {
  if (container == nullptr) return {.pod = pod.ref};
  return {.pod = pod.ref, .name = container->name, .id = container->id};
}

// Whether it is pinned or holds a device, so that its usage is worth showing.
inline bool is_detailed(const PodView& pod, const ContainerView& container) {
  return container.holds_anything() || !pod.pod_level.cpus.empty();
}

std::string_view name_of(Alignment alignment);
std::string_view state_name(const PodView& pod);
NodeSet nodes_of(const std::vector<MemoryBlock>& memory);

// Calls visit(pod, container) for the containers of each active pod.
template <typename Visit>
void for_each_container(const NodeView& view, const Visit& visit) {
  for (const PodView& pod : view.pods) {
    if (!pod.is_active()) continue;
    for (const ContainerView& container : pod.containers) visit(pod, container);
  }
}

// Whether it is among the view's dra_devices without a ResourceSlice to say so.
inline bool is_assumed(const DeviceRef& offered) {
  return offered.from_dra && !offered.claim && offered.id == offered.pci_address;
}

// The ids that active pods hold, and those of the assumed devices behind them. The keys point into
// the view.
DeviceKeys held_devices(const NodeView& view);

// The exclusive CPUs, and the siblings that a policy keeps idle.
CpuSet cpus_kept_quiet(const NodeView& view);

// The pod that the kubelet lists under this name, or null.
const PodView* find_listed(const NodeView& view, const std::string& namespace_name,
                           const std::string& name);
// True if there are pods, but the runtime has reported none of them.
bool knows_no_uid(const NodeView& view);
bool offers_memory(const NodeView& view);

// What pods are sorted by.
template <typename AnyPod>
PodName name_of_pod(const AnyPod& pod) {
  return pod.ref.qualified_name();
}

// The pods of the view that have this pod's namespace and name. There are two while a recreated
// pod overlaps with the one that it replaces.
template <typename View>
auto pods_with_name_of(View& view, const PodRef& pod) {
  return std::ranges::equal_range(view.pods, pod.qualified_name(), {}, name_of_pod<PodView>);
}

}  // namespace berth
