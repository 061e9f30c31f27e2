#pragma once

// A container that the runtime has told of, with all that a decision needs to know of it.

#include <optional>
#include <set>
#include <string>

#include "agent/reconcile/node_view.h"
#include "model/placement.h"
#include "providers/cgroup/cgroup_tree.h"
#include "qrm/machine.h"

namespace berth {

// What the kubelet has given to one container.
struct KubeletGift {
  std::vector<DeviceRef> devices;
  // The pod's containers that stay, which its init containers are not. Nothing if that is unknown.
  std::optional<std::set<std::string>> staying;
  bool known = false;
};

struct Arrival {
  RuntimeSpec runtime;
  PodSpec pod;  // With this one container.
  KubeletGift gift;
  bool hooked = false;        // A runtime hook may have given it a GPU.
  std::optional<Pin> actual;  // If it has started.

  [[nodiscard]] const ContainerSpec& container() const { return pod.containers.front(); }
};

// Nothing unless the view lists the pod.
std::optional<std::set<std::string>> staying_containers(const NodeView& view,
                                                        const std::string& namespace_name,
                                                        const std::string& pod);

// `view_is_fresh`: the kubelet was asked after the pod was admitted. The checkpoint goes by UID and
// has init containers too, but is not a public interface.
KubeletGift find_gift(const RuntimeSpec& container, const NodeView& view, bool view_is_fresh,
                      const std::optional<DeviceCheckpoint>& checkpoint);

// The CPU request in thousandths, from what the kubelet made of it.
std::uint64_t requested_milli(const RuntimeSpec& container, QosClass qos);

bool is_hooked(const RuntimeSpec& container, const KubeletGift& gift, const Topology& topology);

// Nothing for a container that is not the kubelet's. `tree` may be null.
std::optional<Arrival> make_arrival(RuntimeSpec container, KubeletGift gift,
                                    const Topology& topology, const CgroupTree* tree,
                                    bool manages_memory);

}  // namespace berth
