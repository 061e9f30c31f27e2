#pragma once

// The types of enforcement: what the runtime says of a container, what Berth decides, and what
// Berth reports about that.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/allocation.h"
#include "model/finding.h"
#include "model/topology.h"

namespace berth {

enum class Mode : std::uint8_t { kObserve, kDryRun, kEnforce };

inline constexpr std::array<std::string_view, 3> kModeNames = {"observe", "dry-run", "enforce"};

constexpr std::string_view name_of(Mode mode) {
  return kModeNames.at(static_cast<std::size_t>(mode));
}

// The one that does less to the node.
constexpr Mode lower_of(Mode a, Mode b) {
  if (a == Mode::kObserve || b == Mode::kObserve) return Mode::kObserve;
  return a == Mode::kDryRun ? a : b;
}

// A container's cpuset and CFS quota. In an update, what is empty or absent stays as it is.
struct Pin {
  CpuSet cpus;
  NodeSet mems;
  std::optional<std::int64_t> quota;  // Microseconds in each period, or kNoQuota.
  bool operator==(const Pin&) const = default;
};

inline constexpr std::int64_t kNoQuota = -1;

// The kernel's CFS period, in microseconds, for a container that is given none.
inline constexpr std::int64_t kDefaultPeriod = 100'000;

// A quota of this many CPUs counts as none, since no container can use it up.
inline constexpr std::int64_t kUnreachableCpus = 4096;

// The kernel's smallest quota, in microseconds. It is what crun up to 1.21 makes of kNoQuota, so it
// is never taken for the kubelet's limit on a container with exclusive CPUs.
inline constexpr std::int64_t kSmallestQuota = 1000;

struct Update {
  std::string container_id;
  Pin pin;
  bool repeats_quota_lift = false;  // An earlier update has failed to lift the quota.
};

// The answer to NRI's CreateContainer.
struct Adjustment {
  Pin pin;
  Labels environment;
  std::vector<Update> others;  // For the containers that must leave its CPUs.
};

// The kubelet gives no more CPU shares than these, which stand for 256 CPUs.
inline constexpr std::int64_t kMostShares = 262'144;

// The CPU request, in thousandths, that the kubelet turns into so many shares.
constexpr std::uint64_t milli_of_shares(std::int64_t shares) {
  constexpr std::int64_t kSharesOfNoRequest = 2;
  return shares <= kSharesOfNoRequest ? 0 : ((std::min(shares, kMostShares) * 1000) + 1023) / 1024;
}

// One container, as NRI or CRI describes it.
struct RuntimeSpec {
  ContainerRef ref;
  std::string sandbox_id;
  Labels labels;
  Labels annotations;
  ContainerState state = ContainerState::kUnknown;
  std::string cgroup;                      // Below the mount.
  std::string handler;                     // As in RuntimePod.
  std::optional<std::uint64_t> pod_milli;  // The whole pod's CPUs, in thousandths.

  // Shares, quota, period and memory_limit are 0 if the container has none.
  std::int64_t shares = 0;
  std::int64_t quota = 0;
  std::int64_t period = 0;
  std::int64_t memory_limit = 0;
  MemoryAmounts hugepages;  // Empty if the runtime does not say.
  Pin stored;               // The cpuset and quota that the runtime has on record.

  std::optional<bool> has_nvidia_variable;  // Nothing if its environment is unknown.
  bool has_nvidia_device_file = false;
  std::set<std::string> device_nodes;  // Those that may stand for hardware, as far as is known.

  void see_variable(std::string_view assignment);
  void see_device(std::string_view path);
  // `page_size` is as cgroups write it: "2MB".
  void see_hugepages(std::string_view page_size, std::uint64_t limit);
};

// What the ledger, Berth's checkpoint file, keeps of one container.
struct Placement {
  Allocation allocation;
  std::string sandbox_id;
  std::string cgroup;
  std::int64_t original_quota = 0;  // The CFS quota that Berth gives back; 0 for none.
  // A runtime hook may have given it a GPU, which an update would take away.
  bool has_gpu_hook = false;
  CpuSet fixed_cpus;    // Where it stays, if it has a GPU hook and no exclusive CPUs.
  std::string failure;  // Why it is on the shared pool against its rule.
  std::string caveat;   // What was unknown when it was placed.
  // The NUMA nodes of its GPUs' memory. If its memory is pinned, the pin has these too.
  NodeSet gpu_mems;

  bool operator==(const Placement&) const = default;
};

// A container whose cpuset something else has set, such as another NRI plugin.
struct ForeignCpuset {
  ContainerRef container;
  CpuSet cpus;  // Empty if only its memory nodes are set.
  // By an NRI plugin that is called after Berth, so that the request did not show it.
  bool is_set_after_berth = false;
  bool operator==(const ForeignCpuset&) const = default;
};

struct PlacementReading {
  Mode mode = Mode::kObserve;
  std::string policy;   // Empty unless Berth is deciding placements.
  std::string channel;  // nri or cri; empty unless Berth is enforcing.
  std::vector<Placement> placements;
  std::map<std::string, CpuSet> pools;
  CpuSet withheld;
  std::vector<Finding> findings;
  std::vector<ForeignCpuset> foreign_cpusets;
  std::set<std::string> released_pods;  // The UIDs of those that `berth release` has named.
  // Pins that Berth made while it enforced, and that stay now that it does not.
  std::vector<Placement> leftovers;
  bool is_shadow = false;  // A dry run beside a kubelet that pins CPUs itself.
  bool operator==(const PlacementReading&) const = default;
};

// One entry of the audit trail.
struct AuditEntry {
  std::string_view type;   // mode, moved or pool.
  ContainerRef container;  // The one that has moved.
  std::string pool;        // The title of the one that has changed.
  std::string old_value;
  std::string new_value;
  std::string cause;
};

// Why it is where it is, in whole sentences, with its failure and its caveat.
std::string explanation_of(const Placement& placed);

// "CPUs 2-3, memory on NUMA node 0".
std::string describe_cpuset(const CpuSet& cpus, const NodeSet& mems);

struct NriStalls {
  std::uint64_t count = 0;
  double seconds = 0;
};

// Live counts, which raise no revision.
struct PlacementStats {
  static constexpr std::array kBucketSeconds = {0.0005, 0.001, 0.0025, 0.005, 0.01,
                                                0.025,  0.1,   0.25,   1.0};
  struct Timing {
    std::array<std::uint64_t, kBucketSeconds.size()> within{};
    std::uint64_t count = 0;
    double seconds = 0;

    void add(double more);
  };

  // Connections to NRI that the runtime kept waiting, and with them every pod start.
  std::optional<NriStalls> nri_stalls;             // Nothing until Berth has wanted NRI.
  std::map<std::string, std::uint64_t> decisions;  // By outcome.
  std::map<std::string, std::uint64_t> updates;    // By result.
  std::map<std::string, Timing> stages;            // Of answering CreateContainer.
};

// What is kept of a pod's annotations, for each of its containers' lives: those that policies read,
// and then the others while they fit in 32 KiB.
Labels bounded_annotations(const Labels& all);

}  // namespace berth
