#include "agent/allocate/cpu_promises.h"

#include <algorithm>

namespace berth::allocate {
namespace {

// The checkpoint keeps the entries of pods that have gone, until the kubelet next allocates. After
// a boot, though, it is all that there is, and the kubelet fails a pod whose tokens are unhealthy.
bool may_be_active(const std::string& uid, const std::vector<TokenHolder>& entry,
                   const NodeState& node, const std::vector<TokenHolder>& listed) {
  if (!node.ready || node.view->kubelet.settling) return true;
  const auto is_that_pod = [&](const PodView& pod) {
    return pod.is_active() && pod.listed && pod.ref.uid == uid;
  };
  // The kubelet's List has no UIDs, so until the runtime has the pod, only the tokens tell.
  const auto is_listed = [&](const TokenHolder& holder) {
    return std::ranges::count(listed, holder.tokens, &TokenHolder::tokens) > 0;
  };
  return std::ranges::any_of(node.view->pods, is_that_pod) || std::ranges::any_of(entry, is_listed);
}

bool has_its_cpus(const Ledger* ledger, const TokenHolder& holder) {
  if (ledger == nullptr) return holder.has_cpus;
  const auto found = ledger->entries().find(holder.container);
  return found != ledger->entries().end() && !found->second.placed.allocation.cpus.empty();
}

}  // namespace

std::vector<TokenHolder> find_token_holders(const NodeState& node, const KubeletState* kubelet,
                                            const std::vector<TokenGrant>& grants) {
  std::vector<TokenHolder> listed;
  // Also of pods that look finished, as all do after a boot. The kubelet drops the devices of those
  // that really are before it answers.
  for (const PodView& pod : node.view->pods) {
    for (const ContainerView& container : pod.containers) {
      if (CpuTokens tokens = cpu_tokens_in(container.devices); !tokens.empty())
        listed.push_back({.container = {pod.ref.uid, container.name},
                          .tokens = std::move(tokens),
                          .has_cpus = !container.cpus.empty()});
    }
  }
  std::vector<TokenHolder> holders = listed;
  if (kubelet != nullptr && kubelet->device_checkpoint) {
    for (const auto& [uid, containers] : kubelet->device_checkpoint->entries) {
      std::vector<TokenHolder> entry;
      for (const auto& [name, devices] : containers) {
        if (CpuTokens tokens = cpu_tokens_in(devices); !tokens.empty())
          entry.push_back({.container = {uid, name}, .tokens = std::move(tokens)});
      }
      if (!entry.empty() && may_be_active(uid, entry, node, listed))
        holders.insert(holders.end(), entry.begin(), entry.end());
    }
  }
  for (const TokenGrant& grant : grants) holders.push_back({.tokens = grant.tokens});
  return holders;
}

CpuCounts promised_cpus(const Ledger* ledger, std::vector<TokenHolder> holders, CpuTokens own) {
  if (holders.empty()) return {};
  CpuTokens counted = std::move(own);
  for (const TokenHolder& holder : holders) {
    if (has_its_cpus(ledger, holder)) counted.insert(holder.tokens.begin(), holder.tokens.end());
  }
  if (ledger != nullptr) {
    for (const auto& [key, entry] : ledger->entries()) {
      if (!entry.placed.allocation.cpus.empty())
        counted.insert(entry.cpu_tokens.begin(), entry.cpu_tokens.end());
    }
  }

  // The largest first, so that a container which takes over an init container's tokens is rounded
  // up to whole cores only once.
  std::ranges::stable_sort(holders, std::greater(),
                           [](const TokenHolder& holder) { return holder.tokens.size(); });
  CpuCounts promised;
  for (const TokenHolder& holder : holders) {
    CpuCounts open;
    for (const CpuToken& token : holder.tokens) {
      if (counted.insert(token).second) ++open[token.node];
    }
    if (ledger != nullptr) open = ledger->engine().with_idle_siblings(std::move(open));
    for (const auto& [node, cpus] : open) promised[node] += cpus;
  }
  return promised;
}

CpuCounts promised_to_others(const Ledger& ledger, const std::vector<TokenHolder>& holders,
                             const CpuTokens& own) {
  CpuCounts promised = promised_cpus(&ledger, holders, own);
  if (promised.empty() || own.empty()) return promised;
  // More can be promised than there is, as when tokens were given out while Berth only observed.
  // If each holder then yielded to all the others, none would get any CPUs.
  CpuCounts free = ledger.engine().free_cpus(ledger.state());
  for (const auto& [node, share] : ledger.engine().with_idle_siblings(count_by_node(own)))
    promised[node] = std::min(promised[node], std::max(0, free[node] - share));
  return promised;
}

}  // namespace berth::allocate
