#pragma once

// A pod that the kubelet has given CPU tokens is promised as many CPUs on those NUMA nodes. The
// promise stands from the kubelet's Allocate call until the container has CPUs of its own.

#include <string>
#include <vector>

#include "agent/allocate/ledger.h"
#include "agent/reconcile/node_state.h"

namespace berth::allocate {

// Allocate names no pod, so this is all that is known of a holder at first.
struct TokenGrant {
  CpuTokens tokens;
  TimePoint time;
};

struct TokenHolder {
  Ledger::Key container;  // Either part is empty if it is unknown.
  CpuTokens tokens;
  bool has_cpus = false;  // By the view.
};

// Several may name one token: the same container by different sources, or an init container and the
// one that follows it. `kubelet` may be null.
std::vector<TokenHolder> find_token_holders(const NodeState& node, const KubeletState* kubelet,
                                            const std::vector<TokenGrant>& grants);

// The CPUs that are promised to others than the holder of `own`, and that they have yet to get.
// `ledger` is null if Berth gives out no CPUs.
CpuCounts promised_cpus(const Ledger* ledger, std::vector<TokenHolder> holders, CpuTokens own = {});

// Those of them that the holder of `own` must leave free.
CpuCounts promised_to_others(const Ledger& ledger, const std::vector<TokenHolder>& holders,
                             const CpuTokens& own);

}  // namespace berth::allocate
