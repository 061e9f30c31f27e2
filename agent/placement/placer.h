#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/placement/arrival.h"
#include "agent/placement/retry.h"
#include "agent/plugins/nri/nri.h"
#include "qrm/engine.h"

namespace berth {

// Owns the decisions: who has what, and what each container's cgroup should be. It has no thread,
// no clock and no I/O but the calls to external policies.
class Placer {
 public:
  struct Settings {
    std::shared_ptr<const qrm::Engine> engine;
    bool dry_run = false;
    bool update_hooked = false;
    bool manages_memory = true;
    bool operator==(const Settings&) const = default;
  };
  // What a decision takes from the outside.
  struct Moment {
    TimePoint now;
    std::map<int, MemoryAmounts> available;
    std::shared_ptr<const UsageReading> usage;
    qrm::Plugins* plugins = nullptr;
  };
  using Key = std::pair<std::string, std::string>;  // The pod's UID and the container's name.
  struct Target {
    Key key;
    std::string container_id;
    std::string cgroup;
    bool dedicated = false;
    bool narrowed = false;  // Its memory is pinned.
  };

  // Of entries that overlap, the later is dropped, and placed again when it is met.
  Placer(Settings settings, const std::vector<Placement>& ledger);
  // No placement moves, unless its CPUs have all gone.
  void configure(Settings settings);

  // For a container that has yet to start. Fails if it cannot be placed and its rule says so.
  absl::StatusOr<Adjustment> create(const Arrival& arrival, const Moment& moment);
  // Takes in a container that is there already, if that needs no decision. Tells whether it did.
  bool recognise(const Arrival& arrival, TimePoint now);
  void adopt(const Arrival& arrival, const Moment& moment);
  // Places again one container that had fallen back, if there may be room now. False if there is
  // none.
  bool retry_one(const Moment& moment);

  void set_state(const std::string& container_id, ContainerState state);
  void resize(const RuntimeSpec& container);
  void release_sandbox(const std::string& sandbox_id, qrm::Plugins* plugins);
  // Takes the states of the containers that it knows, and calls `meet` with the other live ones.
  void take_listing(const RuntimeReading& listing,
                    const std::function<void(const RuntimePod&, const RuntimeContainer&)>& meet);
  // `listing` began at `began`. `has_cgroup` has the last word: nothing is released while it runs.
  void release_gone(const RuntimeReading& listing, TimePoint began, const NodeView& view,
                    const std::function<bool(const std::string&)>& has_cgroup,
                    qrm::Plugins* plugins);

  // Withdraws the doubt about containers whose devices the kubelet, asked at that time, now
  // confirms.
  void confirm_devices(const NodeView& view, TimePoint asked);

  [[nodiscard]] bool knows(const std::string& container_id) const;
  [[nodiscard]] std::vector<Target> targets() const;
  // After a resize in place: its memory nodes are widened if they have no room for the new limit.
  void take_memory_limit(const Target& target, std::uint64_t limit);
  // What to send to a running container whose cgroup has `actual`, if anything.
  std::optional<Update> verify(const Target& target, const Pin& actual, TimePoint now);
  void sent(const Target& target, const absl::Status& status);
  [[nodiscard]] TimePoint next_retry() const;

  // Rises whenever the ledger should be written.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] PlacementReading ledger() const;
  [[nodiscard]] PlacementReading reading() const;
  [[nodiscard]] const std::map<std::string, std::uint64_t>& decisions() const { return decisions_; }

 private:
  struct Entry {
    Placement placed;
    std::optional<PodSpec> pod;  // Nothing until the container has been met in this run.
    ContainerState state = ContainerState::kUnknown;
    TimePoint since;
    CpuSet may_use;  // What it was last seen or told to have.
    Retry retry;
    TimePoint ask_again = TimePoint::max();  // If it has fallen back.
    std::string nonconformity;

    [[nodiscard]] bool alive() const { return state != ContainerState::kExited; }
  };

  Entry* find(const std::string& container_id);
  Entry* find(const Key& key, const std::string& container_id);
  void advance(Entry& entry, ContainerState state);
  [[nodiscard]] Pin wanted(const Entry& entry) const;
  [[nodiscard]] bool is_frozen(const Entry& entry) const {
    return entry.placed.frozen && !settings_.update_hooked;
  }
  [[nodiscard]] std::vector<std::string> blockers() const;
  [[nodiscard]] CpuSet blocked_by(const Entry& entry) const;
  [[nodiscard]] static bool has_ended(const Entry& entry, const RuntimePod* pod,
                                      const NodeView& view);
  [[nodiscard]] bool keeps_place(const Allocation& allocation, const Arrival& arrival) const;

  [[nodiscard]] std::map<int, MemoryAmounts> unpromised_memory(const Moment& moment) const;
  bool take_back(const Arrival& arrival, const Moment& moment);
  qrm::Decision decide(const PodSpec& pod, const Moment& moment);
  void settle(const Arrival& arrival, const qrm::Decision& decision, TimePoint now);
  Entry& attach(const Arrival& arrival, TimePoint now);
  void release(const std::function<bool(const Entry&)>& matches, qrm::Plugins* plugins);
  void widen(Allocation& allocation) const;
  void rebook(const Entry& entry);
  void changed();

  Settings settings_;
  qrm::State state_;
  qrm::Pools pools_;
  std::map<Key, Entry> entries_;
  std::map<Key, Placement> refused_;  // Containers that were failed, and whose pod is still there.
  std::deque<Allocation> lately_released_;  // For pods whose sandbox is made anew.
  std::map<std::string, std::uint64_t> decisions_ = {
      {"placed", 0}, {"fell_back", 0}, {"refused", 0}};
  std::uint64_t version_ = 0;
};

}  // namespace berth
