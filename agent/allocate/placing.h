#pragma once

// How a container gets its entry in the ledger. Where an external policy must be asked first, a
// function leaves the question in `policies`, and is to be called again with the answer.

#include "agent/allocate/container_request.h"
#include "agent/allocate/cpu_promises.h"
#include "agent/allocate/ledger.h"
#include "agent/allocate/policy_answers.h"

namespace berth::allocate {

// What a decision needs besides the request.
struct DecisionInput {
  TimePoint now;
  const std::map<int, MemoryAmounts>& available_memory;  // By NUMA node, as the kernel has it.
  const UsageReading* usage = nullptr;                   // May be null.
  PolicyAnswers& policies;
  PlacementStats& stats;
  std::vector<TokenHolder> token_holders;
  bool is_first_pass = false;  // Of adoption, which finds all the containers at once.
};

// For a container that has yet to start. Fails if it cannot be placed and its rule says so. Nothing
// while a question is open. `may_update_others` says that the reply may move the containers in its
// way; otherwise the cpuset actuator moves them afterwards.
std::optional<absl::StatusOr<Adjustment>> place_new_container(Ledger& ledger,
                                                              const ContainerRequest& request,
                                                              const DecisionInput& input,
                                                              bool may_update_others);

// Records a container that is there already, if that takes no decision: it has an entry, or is
// pinned as its rule would pin it, or cannot be moved. Tells whether it did.
bool adopt_in_place(Ledger& ledger, const ContainerRequest& request, TimePoint listed_at);

// Decides for a container that is there already. One that cannot be placed is never failed.
void adopt(Ledger& ledger, const ContainerRequest& request, const DecisionInput& input);

// Takes its exclusive CPUs and its memory pin from a container. `cause` follows the word "since".
void move_to_shared_pool(Ledger& ledger, Ledger::Entry& entry, const std::string& cause);

// A container on the shared pool that may get its own place now: it has fallen back, or its pod has
// been resumed. Null if there is none.
Ledger::Entry* next_to_retry(Ledger& ledger, TimePoint now);
void retry(Ledger& ledger, Ledger::Entry& entry, const DecisionInput& input);

}  // namespace berth::allocate
