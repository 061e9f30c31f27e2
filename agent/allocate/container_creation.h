#pragma once

#include <list>
#include <map>
#include <optional>

#include "agent/allocate/context.h"
#include "agent/allocate/ledger_saver.h"
#include "agent/allocate/policy_answers.h"

namespace berth::allocate {

// Answers NRI's CreateContainer. The runtime holds a lock meanwhile that every pod start needs, so
// each wait has a deadline, and the call as a whole has one that counts from its arrival.
class ContainerCreation {
 public:
  // Requests a PodResources List now, so that the pod's devices are known by CreateContainer.
  void pod_started(Context& context, const std::string& uid);
  // After a new NRI connection, for pods whose start may have been missed.
  void forget_pods() { pods_seen_at_.clear(); }

  void begin(Context& context, CreateContainer call);
  void take(Context& context, const NodeInspected& inspected);
  void take(const PolicyAnswered& answer);
  // Takes each call as far as it can go. Unless `may_place`, all are answered with no adjustment.
  void advance(Context& context, LedgerSaver& saver, bool may_place);
  [[nodiscard]] bool is_idle() const { return calls_.empty(); }

 private:
  // What a call is waiting for, in this order. take() ends the wait for the inspection.
  enum class Stage : std::uint8_t { kAwaitKubelet, kAwaitInspection, kAwaitPolicies, kAwaitSave };

  struct Call {
    CreateContainer event;
    Stage stage = Stage::kAwaitKubelet;
    TimePoint stage_began;
    TimePoint kubelet_answered;
    TimePoint pod_seen_at;
    Ticket inspection = 0;
    std::optional<ContainerRequest> request;
    std::map<int, MemoryAmounts> available_memory;
    PolicyAnswers policies;
    absl::StatusOr<Adjustment> answer = Adjustment();
    std::uint64_t ledger_version = 0;
  };

  static void enter(const Context& context, Call& call, Stage stage);
  static bool waits_for_kubelet(Context& context, const Call& call);
  static void decide(Context& context, Call& call);
  // Takes the call through the stages that are over, and tells whether its answer is final.
  static bool is_ready_to_reply(Context& context, LedgerSaver& saver, Call& call);

  std::list<Call> calls_;
  // By pod UID: when NRI first told of the pod. The kubelet had admitted it by then.
  std::map<std::string, TimePoint> pods_seen_at_;
};

}  // namespace berth::allocate
