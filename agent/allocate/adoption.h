#pragma once

#include <deque>
#include <map>
#include <optional>

#include "agent/allocate/context.h"
#include "agent/allocate/expected_starts.h"
#include "agent/allocate/policy_answers.h"

namespace berth::allocate {

// Keeps the ledger in step with the runtime's listing, for all that NRI has not told. A pass
// releases the containers that have ended, adopts those that the ledger lacks, and tries again for
// those that have fallen back to the shared pool. It lives as long as the ledger is open.
class Adoption {
 public:
  // If a pass is under way, another follows it.
  void request_pass() { pass_requested_ = true; }
  // Adopts those of a new NRI connection's containers that are pinned already, before any new
  // container can be placed over them.
  void synchronise(Context& context, std::vector<RuntimeSpec> containers);

  void take(Context& context, const ContainersDescribed& described);
  void take(Context& context, const NodeInspected& inspected);
  void take(const PolicyAnswered& answer) { policies_.take(answer); }
  void advance(Context& context);
  void abandon_pass(absl::Status error);

  // Whether a pass has looked at every container. Until then, CPUs that look free may be held.
  [[nodiscard]] bool has_seen_all() const { return has_seen_all_; }
  [[nodiscard]] bool is_deciding() const { return stage_ == Stage::kDeciding; }
  // Why the last pass broke off.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  [[nodiscard]] std::vector<Finding> findings() const;

 private:
  enum class Stage : std::uint8_t { kIdle, kDescribing, kInspecting, kDeciding };

  // A live container that the ledger lacks. Its own creation time is by the wall clock, which can
  // be stepped, so no wait counts from that.
  struct UnknownContainer {
    TimePoint first_seen;
    bool was_there_at_first = false;  // Before a pass had seen all containers.
    bool awaits_start = false;        // It needs a decision, and gets that only once it runs.
    bool lacked_cgroup = false;
    TimePoint skip_until;
    std::optional<Finding> finding;
  };

  void start_pass(Context& context);
  void track(const Context& context, const std::vector<ListedContainer>& unknown);
  void inspect(Context& context, std::vector<RuntimeSpec> containers);
  void release_ended(Context& context, const NodeInspected& inspected) const;
  void consider(Context& context, InspectedContainer container);
  static bool has_own_cgroup(Context& context, const InspectedContainer& container,
                             UnknownContainer& unknown);
  [[nodiscard]] bool may_predate_ledger(const ContainerRef& container) const;
  void wait_for_kubelet(Context& context);
  void decide_some(Context& context);
  void finish_pass(Context& context, absl::Status status);

  Stage stage_ = Stage::kIdle;
  bool pass_requested_ = true;
  bool has_seen_all_ = false;
  absl::Status status_;
  std::optional<TimePoint> first_pass_began_;
  std::map<std::string, UnknownContainer> unknown_;  // By container id.
  Ticket synchronisation_ = 0;
  ExpectedStarts expected_starts_;

  // Of the current pass, or the last.
  std::shared_ptr<const RuntimeReading> listing_;
  TimePoint listed_at_;
  Ticket ticket_ = 0;
  bool only_releases_ = false;
  std::optional<TimePoint> awaits_kubelet_since_;
  std::deque<ContainerRequest> undecided_;
  std::optional<ContainerRef> retrying_;
  std::map<int, MemoryAmounts> available_memory_;
  PolicyAnswers policies_;
};

}  // namespace berth::allocate
