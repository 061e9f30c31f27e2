#pragma once

// What the Allocator asks the agent to do. An effect with a ticket is answered by an event of
// events.h with the same ticket.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/units.h"
#include "model/desired.h"
#include "model/readings.h"
#include "qrm/external.h"

namespace berth::allocate {

using Ticket = std::uint64_t;  // 0 is none.

// Calls the `reply` of an event.
struct Reply {
  std::function<void()> send;
};

// Has a source read early. The result comes as NodeChanged.
struct ReadSource {
  Source source = Source::kKubelet;
};

// Reads the kubelet's files, and the kernel's for these containers. Answered by NodeInspected, in
// the order of asking.
struct InspectNode {
  Ticket ticket = 0;
  std::shared_ptr<const Topology> topology;
  std::vector<RuntimeSpec> containers;
  std::vector<std::string> cgroups_to_find;
  bool wants_available_memory = false;
};

// Asks the runtime, through CRI. Answered by ContainersDescribed.
struct DescribeContainers {
  Ticket ticket = 0;
  std::shared_ptr<const RuntimeReading> listing;
  std::vector<ListedContainer> containers;  // They point into `listing`.
};

// Answered by StateDirSynced. This and SaveLedger are carried out in the order of asking.
struct SyncStateDir {
  enum class Lock : std::uint8_t { kGiveUp, kHold, kAsItIs };
  enum class Load : std::uint8_t { kNothing, kLedger, kLedgerOrStartAnew };

  Ticket ticket = 0;
  Lock lock = Lock::kAsItIs;
  bool mark_released = false;
  bool unmark_released = false;
  bool forget_released_pods = false;  // In the saved ledger.
  Load load = Load::kNothing;
};

// Answered by LedgerSaved.
struct SaveLedger {
  Ticket ticket = 0;
  std::shared_ptr<const PlacementReading> ledger;  // Null removes the file.
};

// Answered by PolicyAnswered.
struct AskPolicy {
  Ticket ticket = 0;
  std::string resource;
  PodSpec pod;  // With one container.
  std::map<int, CpuSet> free_cpus;
  std::optional<qrm::PluginHint> hint;  // With one this is Allocate, and else GetTopologyHints.
  TimePoint deadline;
};

// An external policy's RemovePod.
struct RemovePodFromPolicy {
  std::string resource;
  std::string pod_uid;
  auto operator<=>(const RemovePodFromPolicy&) const = default;
};

// Answered by Outcomes, and by more of them as updates finish.
struct Actuate {
  std::shared_ptr<const Desired> desired;
  bool is_calm = false;  // As for Actuator::diff().
};

// The last Desired is out of date: the actuators start nothing until the next.
struct PauseActuators {};

// Looks for NRI's socket, and for containers that are being stopped. Answered by StopSignsFound.
struct FindStopSigns {
  Ticket ticket = 0;
  std::string nri_socket;  // Empty for the usual one.
  std::shared_ptr<const RuntimeReading> listing;
};

// One attempt. Answered by NriConnected if it succeeds, and by NriDisconnected when it ends.
struct ConnectNri {
  std::string socket;
};

struct DisconnectNri {};

// The reading of the source "placement".
struct PublishPlacements {
  std::shared_ptr<const PlacementReading> reading;
  absl::Status status;
};

// The device plugin's list of CPU tokens, with whether each is healthy.
struct OfferCpuTokens {
  std::map<CpuToken, bool> health;
};

// A log line, and an entry of the history.
struct Audit {
  AuditEntry entry;
};

using Effect =
    std::variant<Reply, ReadSource, InspectNode, DescribeContainers, SyncStateDir, SaveLedger,
                 AskPolicy, RemovePodFromPolicy, Actuate, PauseActuators, FindStopSigns, ConnectNri,
                 DisconnectNri, PublishPlacements, OfferCpuTokens, Audit>;

}  // namespace berth::allocate
