#pragma once

// The names that the kubelet and the runtimes give to cgroups, under either driver.

#include <optional>
#include <string>
#include <string_view>

namespace berth {

// Turns a runtime's cgroupsPath, a path or systemd's "slice:prefix:id", into a path below the
// mount. Empty if it is neither.
std::string expand_cgroups_path(std::string_view cgroups_path);

struct CgroupOwner {
  std::string pod_uid;
  std::string qos_class;     // Guaranteed, Burstable or BestEffort.
  std::string container_id;  // Or a sandbox's. Empty for the pod itself and CRI-O's monitor.
  bool operator==(const CgroupOwner&) const = default;
};

// Nothing if the cgroup is not in a pod. The outermost pod counts, so a container cannot pose as
// another by naming cgroups of its own.
std::optional<CgroupOwner> cgroup_owner(std::string_view path);

// Whether it is the cgroup that the kubelet puts all pods in.
bool is_kubepods(std::string_view path);

// Of a pod's or a container's own cgroup: "Guaranteed", "Burstable" or "BestEffort". Empty for a
// path outside kubepods.
std::string_view qos_class_of(std::string_view path);

}  // namespace berth
