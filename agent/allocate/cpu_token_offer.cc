#include "agent/allocate/cpu_token_offer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth::allocate {
namespace {

// By then the kubelet lists the pod, unless it has refused it for another cause.
constexpr Duration kLongestAdmission = std::chrono::seconds(10);

// Of each NUMA node. It is negative where more is promised than is left.
CpuCounts unpromised_cpus(const Context& context, const std::vector<TokenHolder>& holders) {
  const Ledger* ledger = context.is_enforcing() ? &*context.ledger : nullptr;
  CpuCounts left;
  if (ledger != nullptr) {
    left = ledger->engine().free_cpus(ledger->state());
  } else {
    const NodeView& view = context.view();
    CpuSet free = view.cpus_for_pods() - view.kubelet.settings.reserved_cpus.value_or(CpuSet());
    for (const PodView& pod : view.pods) {
      if (pod.is_active()) free -= pod.exclusive_cpus();
    }
    for (const NumaNode& node : view.topology->nodes) left[node.id] = (node.cpus & free).size();
  }
  for (const auto& [node, cpus] : promised_cpus(ledger, holders)) left[node] -= cpus;
  return left;
}

CpuTokens held_tokens(const std::vector<TokenHolder>& holders) {
  CpuTokens held;
  for (const TokenHolder& holder : holders) held.insert(holder.tokens.begin(), holder.tokens.end());
  return held;
}

// A grant is kept only until the kubelet's own word replaces it.
void forget_old_grants(Context& context) {
  if (context.token_grants.empty()) return;
  const CpuTokens listed = held_tokens(find_token_holders(context.node, nullptr, {}));
  std::erase_if(context.token_grants, [&](const TokenGrant& grant) {
    return (context.node.read_at(Source::kKubelet) > grant.time &&
            std::ranges::includes(listed, grant.tokens)) ||
           context.is_due(grant.time + kLongestAdmission);
  });
}

}  // namespace

void CpuTokenOffer::allocate(Context& context, const AllocateCpuTokens& call) {
  std::vector<TokenHolder> holders = context.token_holders();
  const CpuCounts before = unpromised_cpus(context, holders);
  for (const CpuTokens& tokens : call.containers) holders.push_back({.tokens = tokens});
  for (const auto& [node, left] : unpromised_cpus(context, holders)) {
    const int had = before.contains(node) ? before.at(node) : 0;
    // Unless Berth gives out the CPUs, nothing is promised, and so nothing is refused.
    if (left >= 0 || left == had || !context.is_enforcing()) continue;
    context.reply(call.reply, absl::ResourceExhaustedError(fmt::format(
                                  "berth: NUMA node {} has {} left, and the container needs {}",
                                  node, count_of(std::max(had, 0), "CPU"), had - left)));
    return;
  }
  for (const CpuTokens& tokens : call.containers)
    context.token_grants.push_back({.tokens = tokens, .time = context.now});
  context.reply(call.reply, absl::OkStatus());
}

void CpuTokenOffer::advance(Context& context) {
  forget_old_grants(context);
  const std::vector<TokenHolder> holders = context.token_holders();
  CpuCounts left = unpromised_cpus(context, holders);
  std::map<CpuToken, bool> health;
  for (const CpuToken& token : cpu_tokens_of(*context.view().topology)) health[token] = false;
  // A restarted kubelet fails a pod whose token is unhealthy.
  for (const CpuToken& token : held_tokens(holders)) health[token] = true;
  // Those that are healthy stay so if they can, since each new list is a write of the checkpoint.
  for (const bool was_healthy : {true, false}) {
    for (auto& [token, is_healthy] : health) {
      const auto before = health_.find(token);
      if (!is_healthy && (before != health_.end() && before->second) == was_healthy)
        is_healthy = left[token.node]-- > 0;
    }
  }
  if (health == health_) return;
  health_ = std::move(health);
  context.emit(OfferCpuTokens{health_});
}

}  // namespace berth::allocate
