#include "agent/allocate/cpu_token_offer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth::allocate {
namespace {

// By then the kubelet lists the pod, unless it has refused it for another cause.
constexpr Duration kLongestAdmission = std::chrono::seconds(10);

// With no topology policy, a container's CPUs need not be on its tokens' NUMA nodes.
bool tokens_follow_nodes(const Context& context) {
  return !context.kubelet || context.kubelet->settings.topology_policy != "none";
}

// By NUMA node: the most that one more container could get.
CpuCounts unpromised_cpus(const Ledger& ledger, const CpuCounts& promised) {
  if (promised.empty()) return ledger.engine().free_cpus(ledger.state());
  // A policy may have a limit for the whole machine too, so the promises are booked, not
  // subtracted.
  qrm::State state = ledger.state();
  state.allocations.push_back(
      {.cpu_class = CpuClass::kDedicated, .cpus = state.set_aside(ledger.machine(), promised)});
  return ledger.engine().free_cpus(state);
}

// The same, if Berth gives out no CPUs.
CpuCounts unpinned_cpus(const NodeView& view, CpuCounts promised) {
  CpuSet free = view.cpus_for_pods() - view.kubelet.settings.reserved_cpus.value_or(CpuSet());
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) free -= pod.exclusive_cpus();
  }
  CpuCounts left;
  for (const NumaNode& node : view.topology->nodes)
    left[node.id] = std::max(0, (node.cpus & free).size() - promised[node.id]);
  return left;
}

absl::Status check_room(const Context& context, const std::vector<CpuTokens>& containers) {
  const Ledger& ledger = *context.ledger;
  std::vector<TokenHolder> holders = context.token_holders();
  CpuCounts promised = promised_cpus(&ledger, holders);
  for (const CpuTokens& tokens : containers) holders.push_back({.tokens = tokens});
  for (const auto& [node, with_these] : promised_cpus(&ledger, holders)) {
    const int needed = with_these - promised[node];
    const int left = unpromised_cpus(ledger, promised)[node];
    if (needed > left)
      return absl::ResourceExhaustedError(
          fmt::format("berth: NUMA node {} has {} left, and the container needs {}", node,
                      count_of(left, "CPU"), needed));
    promised[node] = with_these;
  }
  return absl::OkStatus();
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
  // Unless Berth gives out the CPUs, and gives them there, it has no cause to refuse.
  const absl::Status status = context.is_enforcing() && tokens_follow_nodes(context)
                                  ? check_room(context, call.containers)
                                  : absl::OkStatus();
  for (const CpuTokens& tokens : call.containers) {
    if (status.ok()) context.token_grants.push_back({.tokens = tokens, .time = context.now});
  }
  context.reply(call.reply, status);
}

void CpuTokenOffer::advance(Context& context) {
  forget_old_grants(context);
  const std::vector<TokenHolder> holders = context.token_holders();
  CpuCounts left = context.is_enforcing()
                       ? unpromised_cpus(*context.ledger, promised_cpus(&*context.ledger, holders))
                       : unpinned_cpus(context.view(), promised_cpus(nullptr, holders));
  int left_anywhere = 0;
  for (const auto& [node, cpus] : left) left_anywhere += cpus;
  std::map<CpuToken, bool> health;
  for (const CpuToken& token : cpu_tokens_of(*context.view().topology)) health[token] = false;
  // A restarted kubelet fails a pod whose token is unhealthy.
  for (const CpuToken& token : held_tokens(holders)) health[token] = true;
  // Those that are healthy stay so if they can, since each new list is a write of the checkpoint.
  for (const bool was_healthy : {true, false}) {
    for (auto& [token, is_healthy] : health) {
      const auto before = health_.find(token);
      if (!is_healthy && (before != health_.end() && before->second) == was_healthy)
        is_healthy = (tokens_follow_nodes(context) ? left[token.node] : left_anywhere)-- > 0;
    }
  }
  if (health == health_) return;
  health_ = std::move(health);
  context.emit(OfferCpuTokens{health_});
}

}  // namespace berth::allocate
