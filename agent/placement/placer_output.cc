// What the Placer tells the runtime, the ledger and the view.

#include <fmt/format.h>

#include <algorithm>

#include "agent/placement/placer.h"

namespace berth {

Pin Placer::wanted(const Entry& entry) const {
  const qrm::Machine& machine = settings_.engine->machine();
  const Allocation& allocation = entry.placed.allocation;
  Pin pin{.cpus = (is_frozen(entry) ? allocation.cpus | entry.placed.fixed_cpus : allocation.cpus) &
                  machine.topology->online};
  if (settings_.manages_memory) pin.mems = allocation.mems & machine.topology->node_ids();
  if (!allocation.cpus.empty() && entry.placed.lifted_quota > 0) pin.quota = kNoQuota;
  if (!pin.cpus.empty()) return pin;
  // Its pool may have gone with the policy that placed it.
  const auto pool = pools_.find(allocation.pool);
  pin.cpus = pool != pools_.end() ? pool->second : qrm::shared_pool(machine, state_, false);
  return pin;
}

std::vector<Placer::Target> Placer::targets() const {
  std::vector<Target> running;
  for (const auto& [key, entry] : entries_) {
    if (entry.state == ContainerState::kRunning && entry.pod)
      running.push_back({key, entry.placed.allocation.owner.id, entry.placed.cgroup,
                         !entry.placed.allocation.cpus.empty(),
                         !entry.placed.allocation.mems.empty()});
  }
  // They go first: the others are many, and should not keep them waiting.
  std::ranges::stable_partition(running, &Target::dedicated);
  return running;
}

std::optional<Update> Placer::verify(const Target& target, const Pin& actual, TimePoint now) {
  Entry* entry = find(target.key, target.container_id);
  if (entry == nullptr || entry->state != ContainerState::kRunning) return std::nullopt;
  const bool moved = std::exchange(entry->may_use, actual.cpus) != actual.cpus;
  if (is_frozen(*entry)) {
    if (moved) changed();
    return std::nullopt;
  }
  Placement& placed = entry->placed;
  if (actual.quota > 0 && std::exchange(placed.lifted_quota, *actual.quota) != *actual.quota)
    changed();
  Pin pin = wanted(*entry);
  // It had CPUs of its own once.
  if (!pin.quota && actual.quota == kNoQuota && placed.lifted_quota > 0)
    pin.quota = placed.lifted_quota;
  if (settings_.dry_run || !entry->retry.due(pin, actual, now)) return std::nullopt;
  entry->may_use |= pin.cpus;
  return Update{.container_id = target.container_id, .pin = pin};
}

void Placer::sent(const Target& target, const absl::Status& status) {
  if (Entry* entry = find(target.key, target.container_id))
    entry->retry.sent(std::string(status.message()));
}

TimePoint Placer::next_retry() const {
  TimePoint next = TimePoint::max();
  for (const auto& [key, entry] : entries_) {
    if (entry.alive()) next = std::min(next, entry.retry.deadline());
  }
  return next;
}

// The CPUs that it may use without having been given them.
CpuSet Placer::blocked_by(const Entry& entry) const {
  if (!is_frozen(entry) || !entry.alive()) return {};
  return entry.may_use - entry.placed.fixed_cpus - entry.placed.allocation.cpus -
         settings_.engine->machine().reserved;
}

std::vector<std::string> Placer::blockers() const {
  std::vector<std::string> names;
  for (const auto& [key, entry] : entries_) {
    if (!blocked_by(entry).empty() ||
        (is_frozen(entry) &&
         !settings_.engine->machine().reserved.includes(entry.placed.fixed_cpus)))
      names.push_back(entry.placed.allocation.owner.str());
  }
  return names;
}

PlacementReading Placer::ledger() const {
  PlacementReading reading{.mode = settings_.dry_run ? Mode::kDryRun : Mode::kEnforce,
                           .policy = settings_.engine->section().policy};
  reading.placements.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) reading.placements.push_back(entry.placed);
  return reading;
}

PlacementReading Placer::reading() const {
  PlacementReading reading = ledger();
  reading.pools = pools_;
  reading.withheld = state_.withheld;
  const auto report = [&](std::string_view kind, const Placement& placed, std::string message,
                          const char* remedy) {
    if (message.empty()) return;
    reading.findings.push_back({.kind = std::string(kind),
                                .subject = placed.allocation.owner,
                                .message = std::move(message),
                                .remedy = remedy});
  };
  constexpr const char* kMakeRoom =
      "Make room, or lower its request: berth plan --config tells what would fit.";
  for (const auto& [key, placed] : refused_)
    report("placement_failed", placed, "It was not started, as its rule says. " + placed.failure,
           kMakeRoom);
  for (const auto& [key, entry] : entries_) {
    if (!entry.alive()) continue;
    const Placement& placed = entry.placed;
    if (!placed.failure.empty()) {
      report("placement_failed", placed,
             (settings_.dry_run ? "It would run on the shared pool. "
                                : "It runs on the shared pool. ") +
                 placed.failure,
             kMakeRoom);
    } else if (!is_frozen(entry) || blocked_by(entry).empty()) {
      report("placement_outdated", placed, entry.nonconformity,
             "Recreate the pod: a placement is never moved.");
    }
    report("placement_incomplete", placed, placed.caveat,
           "If it has devices, recreate the pod once the kubelet answers.");
    report("placement_contested", placed, entry.retry.complaint(),
           "Find what else writes cpusets here, such as another NRI plugin or a tuning daemon.");
    if (const CpuSet blocked = blocked_by(entry); !blocked.empty()) {
      report("placement_blocked", placed,
             fmt::format("A runtime hook may have given it a GPU, which an update would take away. "
                         "So it stays on {}, of which none can be given to another container.",
                         name_cpus(blocked)),
             "Restart its pod while Berth enforces through NRI, or have the GPUs injected as "
             "device nodes, through CDI.");
    }
  }
  return reading;
}

}  // namespace berth
