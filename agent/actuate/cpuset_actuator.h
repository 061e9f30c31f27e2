#pragma once

#include <deque>
#include <map>
#include <string>

#include "agent/actuate/actuator.h"
#include "agent/actuate/container_control.h"
#include "agent/actuate/quota_lift.h"
#include "agent/actuate/throttle_watch.h"
#include "agent/actuate/update_retry.h"

namespace berth {

// Gives each running container its CPUs, memory nodes and CFS quota, through the runtime.
class CpusetActuator final : public Actuator {
 public:
  explicit CpusetActuator(ContainerControl& control) : control_(&control) {}

  void diff(const Desired& desired, bool is_calm, TimePoint now, Outcomes& outcomes) override;
  void apply(TimePoint now) override;
  void undo(const Desired& desired, TimePoint now, Outcomes& outcomes) override;
  [[nodiscard]] TimePoint next_diff() const override { return next_diff_; }
  [[nodiscard]] TimePoint next_apply() const override { return next_apply_; }

 private:
  // The container's id. Berth may give it CPUs while the kubelet gives it memory nodes.
  using Key = std::tuple<std::string, AllocatedBy>;

  // What has been tried for one container.
  struct Attempts {
    UpdateRetry retry;
    QuotaLift quota_lift;
    std::uint64_t generation = 0;
    std::optional<Pin> before_update;           // What it had when the last update was sent.
    std::optional<std::uint64_t> memory_limit;  // As last read, if its memory is pinned.
    std::uint64_t last_diff = 0;
  };
  struct Change {
    Key key;
    std::string cgroup;
    Pin before;
    Pin after;
  };
  struct InFlight {
    Key key;
    TimePoint since;
  };

  void compare_all(const Desired& desired, bool is_calm, TimePoint now, Outcomes& outcomes);
  bool may_have_drifted_unseen(const DesiredCpuset& desired, const Attempts& attempts);
  CpusetOutcome compare(const DesiredCpuset& desired, Attempts& attempts, TimePoint now);
  void collect_finished_updates(TimePoint now);
  void finish(const Key& key, const absl::Status& status, TimePoint now);

  ContainerControl* control_;
  ThrottleWatch throttle_watch_;
  std::map<Key, Attempts, std::less<>> attempts_;
  std::uint64_t diffs_ = 0;
  bool is_undoing_ = false;
  std::string runtime_socket_;

  std::deque<Change> changes_;                 // Noted by the last diff, and yet to be started.
  std::map<std::string, InFlight> in_flight_;  // By container id.
  bool has_unchecked_updates_ = false;
  std::uint64_t updates_sent_ = 0;
  std::uint64_t updates_failed_ = 0;
  TimePoint next_diff_ = TimePoint::max();
  TimePoint next_apply_ = TimePoint::max();
};

}  // namespace berth
