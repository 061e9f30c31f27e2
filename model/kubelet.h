#pragma once

// What the kubelet says: its assignments, its settings and its checkpoints.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/id_set.h"
#include "model/identity.h"

namespace berth {

struct MemoryBlock {
  std::string type;
  std::uint64_t bytes = 0;  // The total over all its nodes.
  NodeSet nodes;
  bool operator==(const MemoryBlock&) const = default;
};

// A device from a dynamic resource allocation (DRA) claim.
struct ClaimedDevice {
  std::string claim;
  std::string driver;
  std::string pool;
  std::string device;
  std::vector<std::string> cdi_names;
  bool operator==(const ClaimedDevice&) const = default;
};

struct Holdings {
  CpuSet cpus;
  std::vector<std::int64_t> impossible_cpus;  // Ids that no CpuSet can hold.
  std::vector<MemoryBlock> memory;
  std::vector<DeviceRef> devices;
  std::vector<ClaimedDevice> claims;
  bool operator==(const Holdings&) const = default;
};

struct Container {
  std::string name;
  Holdings holdings;
  bool operator==(const Container&) const = default;
};

struct Pod {
  PodRef ref;
  // A pod-level allocation. It contains the containers' own: never add the two.
  Holdings pod_level;
  std::vector<Container> containers;
  // Remembered from before a kubelet restart, and not confirmed since.
  bool unconfirmed = false;
  // The serialised PodResources message, sorted, including fields that Berth does not know.
  std::string wire;
  bool operator==(const Pod&) const = default;
};

struct Allocatable {
  Holdings holdings;
  bool unconfirmed = false;
  std::string wire;
  bool operator==(const Allocatable&) const = default;
};

using PolicyOptions = std::map<std::string, std::string, std::less<>>;

// An absent value could not be read.
struct KubeletSettings {
  std::optional<std::string> cpu_policy;
  std::optional<PolicyOptions> cpu_options;
  std::optional<std::string> memory_policy;
  std::optional<std::string> topology_policy;
  std::optional<std::string> topology_scope;
  std::optional<PolicyOptions> topology_options;
  std::optional<CpuSet> reserved_cpus;
  std::optional<PolicyOptions> system_reserved;  // Quantities by resource, as is kube_reserved.
  std::optional<PolicyOptions> kube_reserved;
  std::optional<std::map<int, PolicyOptions>> reserved_memory;  // By node.
  std::optional<std::string> version;                           // "v1.34.3".
  std::optional<std::string> runtime_endpoint;
  // The settings are from files, and the kubelet's command line, which overrides them, was not
  // seen.
  bool flags_unseen = false;

  // True only if the option is known to be on.
  [[nodiscard]] bool has_cpu_option(std::string_view name) const;
  bool operator==(const KubeletSettings&) const = default;
};

struct CpuCheckpoint {
  std::string policy;
  CpuSet shared_pool;
  // By pod UID, then container name. Init containers are included.
  std::map<std::string, std::map<std::string, CpuSet>> entries;
  bool operator==(const CpuCheckpoint&) const = default;
};

// The memory that is given out on one NUMA node.
struct BookedNode {
  int blocks = 0;
  NodeSet group;                               // The nodes of the latest block.
  std::map<std::string, std::uint64_t> bytes;  // By type.
  bool operator==(const BookedNode&) const = default;
};

struct MemoryCheckpoint {
  std::string policy;
  std::map<int, BookedNode> nodes;
  // By pod UID, then container name. Pods that have gone stay until the next admission.
  std::map<std::string, std::map<std::string, std::vector<MemoryBlock>>> entries;

  // Nodes that an allocation has bound together.
  [[nodiscard]] std::vector<NodeSet> groups() const;
  bool operator==(const MemoryCheckpoint&) const = default;
};

struct DeviceCheckpoint {
  // By pod UID, then container name. Init containers are included.
  std::map<std::string, std::map<std::string, std::vector<DeviceRef>>> entries;
  bool operator==(const DeviceCheckpoint&) const = default;
};

struct KubeletState {
  KubeletSettings settings;
  std::optional<CpuCheckpoint> cpu_checkpoint;
  std::optional<MemoryCheckpoint> memory_checkpoint;
  std::optional<DeviceCheckpoint> device_checkpoint;
  bool operator==(const KubeletState&) const = default;
};

struct KubeletReading {
  std::vector<Pod> pods;  // Sorted by namespace and name.
  std::string list_unknown_fields;
  std::optional<Allocatable> allocatable;  // Old kubelets do not say.
  KubeletState state;
  bool settling = false;
  bool operator==(const KubeletReading&) const = default;
};

}  // namespace berth
