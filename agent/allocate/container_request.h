#pragma once

// Joins what the runtime, the kubelet and the kernel say of a container, for a decision.

#include <optional>
#include <set>
#include <string>

#include "agent/allocate/events.h"

namespace berth::allocate {

// The devices that the kubelet has given to one container, or has prepared for its claims.
struct KubeletDevices {
  std::vector<DeviceRef> devices;  // Without the CPU tokens, which are no hardware.
  CpuTokens cpu_tokens;
  bool known = false;  // If not, there may be some all the same.
  // The pod's containers in the kubelet's PodResources List, which leaves out init containers.
  // Nothing if that does not tell of this pod.
  std::optional<std::set<std::string>> pod_resources_containers;
};

struct ContainerRequest {
  RuntimeSpec runtime;
  PodSpec pod;  // With this one container.
  KubeletDevices kubelet;
  bool has_gpu_hook = false;  // See may_have_gpu_hook().
  std::optional<Pin> actual;  // If it has started.
  NodeSet gpu_mems;           // As in Placement.

  [[nodiscard]] const ContainerSpec& container() const { return pod.containers.front(); }
};

// The kubelet's List has no UIDs. The view takes them from the runtime's listing, which can lag.
enum class PodMatch : std::uint8_t {
  // For a container that exists. Its pod may have gone, and another have taken the name.
  kByUid,
  // For a container that is being created. The kubelet has that pod, so a fresh List with one entry
  // of its name shows it, even if the view still has the UID of a StatefulSet's earlier pod.
  kByName,
};

// The pod's entry in the kubelet's List. Null if there is none, or if it may be that of another pod
// of the same name.
const PodView* find_in_pod_resources(const NodeView& view, const PodRef& pod,
                                     PodMatch match = PodMatch::kByUid);

std::set<std::string> pod_resources_containers(const PodView& pod);

// `view_is_fresh` says that the kubelet was read after it admitted the pod. Otherwise, and for init
// containers, only the checkpoints in `files` can tell, which are not a public interface.
KubeletDevices find_kubelet_devices(const RuntimeSpec& spec, const NodeView& view,
                                    bool view_is_fresh, const KubeletState& files,
                                    PodMatch match = PodMatch::kByUid);

// The CPU request in thousandths, from the shares and the quota that the kubelet made of it.
std::uint64_t requested_milli(const RuntimeSpec& container, QosClass qos);

// Whether NVIDIA's runtime hook may have given it a GPU. The runtime does not know of such a
// device, so any update of the container can take it away.
bool may_have_gpu_hook(const RuntimeSpec& container, const KubeletDevices& kubelet,
                       const Topology& topology);

// Nothing for a container that is not the kubelet's. `why_memory_stays` is empty if Berth may pin
// memory.
std::optional<ContainerRequest> make_request(InspectedContainer container, KubeletDevices kubelet,
                                             const Topology& topology,
                                             std::string_view why_memory_stays);

}  // namespace berth::allocate
