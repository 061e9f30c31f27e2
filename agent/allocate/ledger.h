#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/units.h"
#include "model/placement.h"
#include "qrm/engine.h"

namespace berth::allocate {

// Which container has what, in memory. It keeps the engine's view of that, and the shared pools, in
// step with its entries. LedgerSaver has it written to the disk.
class Ledger {
 public:
  struct Options {
    std::shared_ptr<const qrm::Engine> engine;
    bool dry_run = false;
    bool is_shadow = false;
    bool update_gpu_containers = false;
    bool may_pin_memory = true;
    bool operator==(const Options&) const = default;
  };

  // One container of a pod, over all its restarts. Only `placed` is saved.
  struct Entry {
    Placement placed;
    // Nothing for an entry from the disk, until the runtime has described its container.
    std::optional<PodSpec> pod;
    ContainerState state = ContainerState::kUnknown;
    TimePoint seen_at;  // A listing that began earlier may not have the container.
    // All the CPUs that the container may be running on. It grows when an update is planned, and
    // shrinks when the cgroup is read or an NRI reply moves the container.
    CpuSet possible_cpus;
    // Rises when an NRI reply moves the container, so that the actuator does not take that for
    // drift.
    std::uint64_t pin_generation = 0;
    TimePoint retry_at = TimePoint::max();  // If it has fallen back to the shared pool.
    std::string outdated;                   // How it differs from what the policy would give now.
    bool is_resumed = false;  // Its pod was released, and it is now to be placed again.
    CpuTokens cpu_tokens;
    // Berth has answered its CreateContainer, and nothing has shown since that it was created.
    bool awaits_creation = false;
    int failed_creations = 0;  // In a row.
    std::string handler;
    std::optional<TimePoint> lacks_cgroup_since;  // While it runs.
    bool has_no_cgroup = false;                   // That has lasted too long for an exit.

    [[nodiscard]] const ContainerRef& container() const { return placed.allocation.owner; }
    [[nodiscard]] bool is_alive() const { return state != ContainerState::kExited; }
  };
  using Key = std::tuple<std::string, std::string>;  // The pod's UID and the container's name.
  using Entries = std::map<Key, Entry, std::less<>>;

  struct Foreign {
    ForeignCpuset cpuset;
    TimePoint seen_at;  // As in Entry.
  };

  // Of saved placements that overlap, the later is dropped, and so is placed again.
  Ledger(Options options, const PlacementReading& saved);
  // No container moves, unless all its CPUs have gone offline.
  void configure(Options options);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const qrm::Engine& engine() const { return *options_.engine; }
  [[nodiscard]] const qrm::Machine& machine() const { return engine().machine(); }
  [[nodiscard]] const qrm::State& state() const { return state_; }
  [[nodiscard]] const qrm::Pools& pools() const { return pools_; }
  [[nodiscard]] const Entries& entries() const { return entries_; }
  Entries& entries() { return entries_; }

  // These return null if there is none. The first matches any attempt of the container.
  Entry* find(const ContainerRef& container);
  Entry* find_attempt(const ContainerRef& container);
  Entry* find_by_id(const std::string& container_id);

  // What the policy would give the pod's one container, in place of what that has. Books nothing.
  // `promised` are CPUs that others are still to get.
  qrm::Decision decide(const PodSpec& pod, std::map<int, MemoryAmounts> available_memory,
                       const CpuCounts& promised, qrm::Plugins& external_policies);
  // Gives the allocation to its owner, in place of what that has. Call changed() afterwards.
  Entry& book(Allocation allocation);
  void release(const std::function<bool(const Entry&)>& matches);
  // Call it after a change to an entry's placement, or to an immovable container's state or CPUs.
  void changed();
  // The same, after a change that has freed CPUs: those that have fallen back may fit now.
  void note_new_room();
  // Rises with each changed().
  [[nodiscard]] std::uint64_t version() const { return version_; }

  // What the container had when it was released, if that was not long ago. Null otherwise.
  [[nodiscard]] const Allocation* recently_released(const ContainerRef& container) const;

  // Containers that were failed as their rule says, and whose pod is still there.
  [[nodiscard]] const std::map<Key, Placement>& refused() const { return refused_; }
  std::map<Key, Placement>& refused() { return refused_; }

  // The UIDs of pods that `berth release` has named, whose containers stay on the shared pool. Call
  // changed() after a change.
  [[nodiscard]] const std::set<std::string>& released_pods() const { return released_pods_; }
  std::set<std::string>& released_pods() { return released_pods_; }
  [[nodiscard]] bool is_released(const PodRef& pod) const {
    return released_pods_.contains(pod.uid);
  }

  // For the audit trail: the container has come from `old_value` to what its entry now says.
  void note_move(const Entry& entry, std::string old_value, std::string cause);
  std::vector<AuditEntry> take_moves() { return std::exchange(moves_, {}); }

  // Containers whose cpuset something else has set. They have no entry.
  [[nodiscard]] const std::map<Key, Foreign>& foreign() const { return foreign_; }
  [[nodiscard]] bool is_foreign(const ContainerRef& container) const;
  void add_foreign(ForeignCpuset cpuset, TimePoint seen_at);
  void forget_foreign(const std::function<bool(const Foreign&)>& matches);

  // Whether it must not be updated once it has started, because of a GPU hook.
  [[nodiscard]] bool is_immovable(const Entry& entry) const {
    return entry.placed.has_gpu_hook && !options_.update_gpu_containers;
  }
  // The CPUs that an immovable container may use without having been given them.
  [[nodiscard]] CpuSet blocked_cpus(const Entry& entry) const;
  [[nodiscard]] Pin desired_pin(const Entry& entry) const;
  // The mode, the policy, the placements, the foreign cpusets and the released pods.
  [[nodiscard]] PlacementReading to_save() const;

  static Key key_of(const ContainerRef& container) { return {container.pod.uid, container.name}; }

 private:
  void unbook(const ContainerRef& container);

  Options options_;
  Entries entries_;
  qrm::State state_;
  qrm::Pools pools_;
  std::map<Key, Placement> refused_;
  std::map<Key, Foreign> foreign_;
  std::set<std::string> released_pods_;
  std::vector<AuditEntry> moves_;
  std::deque<Allocation> recently_released_;  // Newest first.
  std::uint64_t version_ = 0;
};

// "CPUs 2-3, memory on NUMA node 0", or "pool shared".
std::string describe_place(const Allocation& allocation);

// The cpuset and quota that a container would have had without Berth.
Pin original_pin(const Placement& placed, const Topology& topology, const CpuSet& cpus_for_pods,
                 bool may_pin_memory);

}  // namespace berth::allocate
