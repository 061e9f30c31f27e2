#pragma once

// What the kubelet says: its assignments, its settings and its checkpoints.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/dra.h"
#include "model/id_set.h"
#include "model/identity.h"
#include "model/quantity.h"

namespace berth {

struct MemoryBlock {
  std::string type;
  std::uint64_t bytes = 0;  // The total over all its nodes.
  NodeSet nodes;
  bool operator==(const MemoryBlock&) const = default;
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
  std::optional<PolicyOptions> eviction_hard;  // By signal: an amount or a percentage.
  std::optional<std::string> merges_eviction_defaults;
  std::optional<std::string> max_pods;
  std::optional<std::string> pods_per_core;
  std::optional<PolicyOptions> feature_gates;
  std::optional<std::string> version;  // "v1.34.3".
  std::optional<std::string> runtime_endpoint;
  // The settings are from files, and the kubelet's command line, which overrides them, was not
  // seen.
  bool flags_unseen = false;
  // Everything that sets them was read, so an absent value is the kubelet's default.
  bool is_complete = false;

  // 34 for "v1.34.3".
  [[nodiscard]] std::optional<int> minor_version() const;
  // True only if the option is known to be on.
  [[nodiscard]] bool has_cpu_option(std::string_view name) const;
  // Nothing unless the gate is set.
  [[nodiscard]] std::optional<bool> feature_gate(std::string_view name) const;
  // The sum of system-reserved and kube-reserved.
  [[nodiscard]] Quantity reserved_amount(std::string_view resource) const;
  // What reserved-memory sets aside on one NUMA node.
  [[nodiscard]] Quantity reserved_on(int node, std::string_view resource) const;
  // The hard eviction threshold for memory.available, on a machine with so much memory.
  [[nodiscard]] Quantity eviction_threshold(std::uint64_t capacity) const;
  bool operator==(const KubeletSettings&) const = default;
};

inline constexpr std::string_view kMemorySignal = "memory.available";
inline constexpr std::string_view kDefaultEvictionThreshold = "100Mi";

// An eviction threshold such as "500Mi" or "5%", of `capacity`.
absl::StatusOr<Quantity> parse_threshold(std::string_view text, std::uint64_t capacity);

struct CpuCheckpoint {
  std::string policy;
  CpuSet shared_pool;
  // By pod UID, then container name. Init containers are included.
  std::map<std::string, std::map<std::string, CpuSet>> entries;
  std::map<std::string, CpuSet> pod_entries;  // Pod-level allocations, by UID.

  // Those of all entries.
  [[nodiscard]] CpuSet assigned_cpus() const;
  bool operator==(const CpuCheckpoint&) const = default;
};

// The memory that is given out on one NUMA node.
struct BookedNode {
  int blocks = 0;
  NodeSet group;                               // The nodes of the latest block.
  std::map<std::string, std::uint64_t> bytes;  // By type.
  bool operator==(const BookedNode&) const = default;
};

// What the memory manager found on a NUMA node when it made its checkpoint.
struct RecordedMemory {
  std::uint64_t total = 0;
  std::uint64_t system_reserved = 0;
  bool operator==(const RecordedMemory&) const = default;
};

struct MemoryCheckpoint {
  std::string policy;
  std::map<int, BookedNode> nodes;
  // By node id, then type. Empty in a snapshot that did not keep them.
  std::map<int, std::map<std::string, RecordedMemory>> totals;
  // By pod UID, then container name. Pods that have gone stay until the next admission.
  std::map<std::string, std::map<std::string, std::vector<MemoryBlock>>> entries;

  // Nodes that an allocation has bound together.
  [[nodiscard]] std::vector<NodeSet> groups() const;
  bool operator==(const MemoryCheckpoint&) const = default;
};

struct DeviceCheckpoint {
  // By pod UID, then container name. Init containers are included.
  std::map<std::string, std::map<std::string, std::vector<DeviceRef>>> entries;
  std::set<std::string> resources;  // Those for which a plugin has registered.
  bool operator==(const DeviceCheckpoint&) const = default;
};

// The keys of malformed_files.
inline constexpr const char* kKubeletConfig = "config";
inline constexpr const char* kCpuCheckpointName = "cpu_manager_state";
inline constexpr const char* kMemoryCheckpointName = "memory_manager_state";

struct KubeletState {
  KubeletSettings settings;
  // What the kubelet would start with, if its files have been edited since `settings` was read.
  std::optional<KubeletSettings> edited_settings;
  // What is wrong with each file that the kubelet needs to start, and that is not well-formed: its
  // config, and its CPU and memory checkpoints.
  std::map<std::string, std::string> malformed_files;
  std::optional<CpuCheckpoint> cpu_checkpoint;
  std::optional<MemoryCheckpoint> memory_checkpoint;
  std::optional<DeviceCheckpoint> device_checkpoint;
  DraState dra;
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
