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
  // Has the kubelet read now, so that it has told the pod's devices when the containers come.
  void pod_started(Context& context, const std::string& uid);
  // After a new NRI connection, for pods whose start may have been missed.
  void forget_pods() { admitted_by_.clear(); }

  void begin(Context& context, CreateContainer call);
  void take(Context& context, const NodeInspected& inspected);
  void take(const PolicyAnswered& answer);
  // Takes each call as far as it can go.
  void advance(Context& context, LedgerSaver& saver);
  [[nodiscard]] bool is_idle() const { return calls_.empty(); }

 private:
  // What a call is waiting for, in this order.
  enum class Stage : std::uint8_t { kKubelet, kInspection, kDecision, kLedger };

  struct Call {
    CreateContainer event;
    Stage stage = Stage::kKubelet;
    TimePoint stage_began;
    TimePoint kubelet_answered;
    TimePoint admitted_by;
    bool asked_for_listing = false;
    Ticket inspection = 0;
    std::optional<ContainerRequest> request;
    std::map<int, MemoryAmounts> available_memory;
    PolicyAnswers policies;
    absl::StatusOr<Adjustment> answer = Adjustment();
    std::uint64_t ledger_version = 0;
  };

  static void enter(const Context& context, Call& call, Stage stage);
  static bool waits_for_kubelet(Context& context, Call& call);
  static void decide(Context& context, Call& call);
  // Tells whether the call's answer is final.
  static bool proceed(Context& context, LedgerSaver& saver, Call& call);

  std::list<Call> calls_;
  // By pod UID: a time by which the kubelet had admitted the pod.
  std::map<std::string, TimePoint> admitted_by_;
};

}  // namespace berth::allocate
