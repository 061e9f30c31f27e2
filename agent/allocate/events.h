#pragma once

// All that the Allocator is told.

#include <set>

#include "agent/allocate/device_requests.h"
#include "agent/allocate/effects.h"
#include "agent/reconcile/node_state.h"
#include "qrm/section.h"

namespace berth::allocate {

// Sends an answer to whoever has asked. It must not block.
template <typename Answer>
using ReplyTo = std::function<void(Answer)>;

// The part of the config that the Allocator goes by.
struct Settings {
  Mode mode = Mode::kObserve;  // As this node's section lowers it.
  bool repair = false;
  bool update_gpu_containers = false;
  bool offers_cpu_tokens = false;
  std::optional<std::string> nri_socket;  // Nothing if NRI is off; empty for the usual socket.
  std::string release_marker;             // Its path, for messages.
  Duration nri_connect_wait{};
  Duration check_interval{};
  Duration kubelet_settle_time{};
  Duration policy_timeout{};
  std::shared_ptr<const qrm::Section> section;  // Of the policies. Null if none fits this node.
  bool awaits_node_labels = false;
  bool operator==(const Settings&) const = default;
};

// From the agent's loop. The first event must be a NodeChanged.

struct NodeChanged {
  Settings settings;
  NodeState node;
};
struct DeadlinePassed {};
struct ShuttingDown {};

// From NRI.

struct NriConnected {
  std::vector<RuntimeSpec> containers;  // Those that are there already.
};
struct NriDisconnected {
  absl::Status cause;
};
struct PodStarted {
  std::string uid;
};
struct PodStopped {
  std::string sandbox_id;
};
struct CreateContainer {
  // From the call's arrival to the reply, at most. The runtime waits 2 s.
  static constexpr Duration kDeadline = std::chrono::seconds(1);

  RuntimeSpec container;
  TimePoint arrived;
  ReplyTo<absl::StatusOr<Adjustment>> reply;  // A failure fails the container.
};
struct ContainerStateChanged {
  std::string container_id;
  ContainerState state = ContainerState::kUnknown;
};
struct ContainerResized {
  RuntimeSpec container;
};

// From the device plugin, for each container of the kubelet's call.

struct PreferDevices {
  std::shared_ptr<const OfferedResource> resource;
  std::vector<DeviceChoice> containers;
  ReplyTo<std::vector<DeviceIdList>> reply;
};
struct AllocateDevices {
  std::shared_ptr<const OfferedResource> resource;
  std::vector<DeviceIdList> containers;
  ReplyTo<absl::StatusOr<std::vector<DeviceAccess>>> reply;
};
struct AllocateCpuTokens {
  std::vector<CpuTokens> containers;
  ReplyTo<absl::Status> reply;
};

// From `berth release` and `berth resume`. Without a pod they are for the whole node. A pod is
// named without its UID.

struct ReleaseResult {
  std::vector<std::string> released;
  std::vector<std::string> to_restart;  // An update could cut them off from their GPUs.
  std::vector<std::string> failed;      // Each with its cause.
  std::vector<std::string> warnings;    // What could not be written to state_dir.
};
struct Release {
  std::optional<PodRef> pod;
  bool dry_run = false;
  ReplyTo<absl::StatusOr<ReleaseResult>> reply;
};
struct ResumeResult {
  bool node = false;  // A release of the whole node has ended.
  std::set<std::string> pods;
};
struct Resume {
  std::optional<PodRef> pod;
  ReplyTo<absl::StatusOr<ResumeResult>> reply;
};

// The answers to effects. Outcomes, of model/desired.h, is one too.

struct InspectedContainer {
  RuntimeSpec spec;  // With its cgroup and hugepage limits, where only the kernel knew them.
  std::optional<Pin> actual;  // If it has started.
};
struct NodeInspected {
  Ticket ticket = 0;
  absl::Status status;                          // Not OK if there are no cgroups to read.
  std::shared_ptr<const KubeletState> kubelet;  // Null if the inspection broke off.
  std::vector<InspectedContainer> containers;
  std::set<std::string> missing_cgroups;
  std::map<int, MemoryAmounts> available_memory;  // By NUMA node.
};
struct ContainersDescribed {
  Ticket ticket = 0;
  absl::Status status;  // Not OK if the runtime as a whole does not answer.
  std::vector<std::pair<ContainerRef, absl::StatusOr<RuntimeSpec>>> containers;
};
struct StopSignsFound {
  Ticket ticket = 0;
  absl::Status status;     // Not OK if NRI has no socket.
  std::string nri_socket;  // Its path.
  // Container ids: see providers/runtime/stop_signs.h.
  std::set<std::string> signalled;
  std::set<std::string> locked;
};
struct StateDirSynced {
  Ticket ticket = 0;
  absl::Status status;        // If it is not OK, the rest says nothing.
  absl::Status lock;          // Not OK only if another agent holds it.
  bool was_released = false;  // The node or a pod, before this request ended that.
  bool is_released = false;
  absl::Status marking;  // Of the changes that were asked for.
  bool has_ledger = false;
  std::optional<absl::StatusOr<PlacementReading>> ledger;  // If it was to be loaded.
};
struct LedgerSaved {
  Ticket ticket = 0;
  absl::Status status;
};
struct PolicyReply {
  std::vector<qrm::PluginHint> hints;
  qrm::PluginAllocation allocation;
};
struct PolicyAnswered {
  Ticket ticket = 0;
  absl::StatusOr<PolicyReply> reply;
};

using Event = std::variant<NodeChanged, DeadlinePassed, ShuttingDown, NriConnected, NriDisconnected,
                           PodStarted, PodStopped, CreateContainer, ContainerStateChanged,
                           ContainerResized, PreferDevices, AllocateDevices, AllocateCpuTokens,
                           Release, Resume, NodeInspected, ContainersDescribed, StopSignsFound,
                           StateDirSynced, LedgerSaved, PolicyAnswered, Outcomes>;

// Hands an event to the Allocator, from any thread, without blocking. In the agent,
// AllocatorThread::post() queues it, Allocator::handle() takes it, and EffectRunner::perform()
// carries out the effects.
using PostEvent = std::function<void(Event)>;

}  // namespace berth::allocate
