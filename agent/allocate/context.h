#pragma once

#include <optional>
#include <set>
#include <vector>

#include "agent/allocate/container_request.h"
#include "agent/allocate/cpu_promises.h"
#include "agent/allocate/engine_cache.h"
#include "agent/allocate/events.h"
#include "agent/allocate/ledger.h"
#include "agent/allocate/unmanaged.h"

namespace berth::allocate {

// How long CreateContainer waits for each of the kubelet, external policies and the disk.
inline constexpr Duration kLongestWait = std::chrono::milliseconds(250);

// How long the runtime may still list a container as running once its processes have gone.
inline constexpr Duration kLongestExit = std::chrono::seconds(3);

// What the parts of the Allocator share: the latest inputs, the ledger, and this step's output.
struct Context {
  TimePoint now;
  Settings settings;
  NodeState node;
  // From the kubelet's files, which can be read from the first moment after a boot, when most
  // containers start and its PodResources API does not answer yet. Null until they have been read.
  std::shared_ptr<const KubeletState> kubelet;
  bool has_nri = false;
  std::optional<bool> has_release_marker;  // Nothing until state_dir has been read.
  bool release_requested = false;          // And that may not be on the disk.

  EngineCache engines;
  UnmanagedFilter unmanaged;
  std::optional<Ledger> ledger;  // There only while Berth may decide: see PlacementGate.
  // The pods that external policies have been asked to allocate for, and not told to forget.
  std::set<RemovePodFromPolicy> known_to_policies;
  PlacementStats stats;
  std::vector<TokenGrant> token_grants;  // Those that the kubelet may have yet to list.

  std::vector<Effect> effects;
  TimePoint next_deadline = TimePoint::max();
  Ticket last_ticket = 0;

  void emit(Effect effect) { effects.push_back(std::move(effect)); }
  template <typename Answer>
  void reply(const ReplyTo<Answer>& to, std::type_identity_t<Answer> answer) {
    emit(Reply{[to, answer = std::move(answer)]() mutable { to(std::move(answer)); }});
  }
  Ticket new_ticket() { return ++last_ticket; }

  // Asks for a step at that time. A deadline holds for one step, so each step asks anew.
  void wake_at(TimePoint deadline) { next_deadline = std::min(next_deadline, deadline); }
  // Whether the deadline has passed. If it has not, this asks for a step then.
  bool is_due(TimePoint deadline) {
    if (now < deadline) wake_at(deadline);
    return now >= deadline;
  }

  [[nodiscard]] const NodeView& view() const { return *node.view; }
  [[nodiscard]] bool is_enforcing() const { return ledger && !ledger->options().dry_run; }
  // Whether `berth release --all` is in force.
  [[nodiscard]] bool is_released() const { return release_requested || has_release_marker == true; }
  [[nodiscard]] bool has_runtime() const {
    return node.readings.runtime && node.is_up(Source::kRuntime);
  }
  [[nodiscard]] RuntimeVersion runtime() const {
    return node.readings.runtime ? node.readings.runtime->runtime : RuntimeVersion();
  }
  [[nodiscard]] bool has_unsupported_runtime() const { return runtime().is_cri_dockerd(); }
  [[nodiscard]] bool has_dra_driver(std::string_view name) const;
  [[nodiscard]] Duration policy_timeout() const {
    return std::min(settings.policy_timeout, kLongestWait);
  }

  // These need `kubelet`. A policy is empty if it is unknown.
  [[nodiscard]] std::string kubelet_cpu_policy() const;
  [[nodiscard]] std::string kubelet_memory_policy() const;
  [[nodiscard]] bool is_shadow() const;
  // Empty if Berth may pin memory.
  [[nodiscard]] std::string_view why_memory_stays() const;
  [[nodiscard]] Ledger::Options ledger_options() const;
  // Everyone who holds CPU tokens. Empty unless Berth offers them.
  [[nodiscard]] std::vector<TokenHolder> token_holders() const;
  // Keeps the engine, and the ledger's, up to date. `given` is as for EngineCache.
  absl::Status refresh_engine(const std::vector<DeviceRef>& given = {});
  // It needs the ledger, and makes the container's devices known to the engine. `pod_seen_at` is
  // when its pod was first seen: only a later read of the kubelet is sure to have it.
  std::optional<ContainerRequest> request_for(InspectedContainer container, TimePoint pod_seen_at,
                                              PodMatch match = PodMatch::kByUid);
};

}  // namespace berth::allocate
