#include "agent/allocate/ledger.h"

#include <algorithm>

#include "agent/allocate/allocation_details.h"

namespace berth::allocate {

Ledger::Ledger(Options options, const PlacementReading& saved)
    : options_(std::move(options)), released_pods_(saved.released_pods) {
  for (const ForeignCpuset& cpuset : saved.foreign_cpusets)
    foreign_[key_of(cpuset.container)] = {.cpuset = cpuset};
  for (const Placement& placed : saved.placements) {
    const Allocation& allocation = placed.allocation;
    if (find(allocation.owner) != nullptr || allocation.held_cpus().intersects(state_.held_cpus()))
      continue;
    book(allocation) = {.placed = placed, .possible_cpus = placed.fixed_cpus};
  }
  configure(options_);
}

void Ledger::configure(Options options) {
  const bool rules_changed = engine().section() != options.engine->section() ||
                             machine().reserved != options.engine->machine().reserved;
  options_ = std::move(options);
  release([&](const Entry& entry) {
    const CpuSet& cpus = entry.placed.allocation.cpus;
    return !cpus.empty() && !cpus.intersects(machine().topology->online);
  });
  for (auto& [key, entry] : entries_) {
    entry.retry_at = {};
    if (rules_changed && entry.pod)
      entry.outdated = how_it_is_outdated(engine(), *entry.pod, entry.placed.allocation);
  }
  changed();
}

Ledger::Entry* Ledger::find(const ContainerRef& container) {
  const auto found = entries_.find(std::tie(container.pod.uid, container.name));
  return found == entries_.end() ? nullptr : &found->second;
}

Ledger::Entry* Ledger::find_attempt(const ContainerRef& container) {
  Entry* entry = find(container);
  return entry != nullptr && entry->container().id == container.id ? entry : nullptr;
}

Ledger::Entry* Ledger::find_by_id(const std::string& container_id) {
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& item) { return item.second.container().id == container_id; });
  return found == entries_.end() ? nullptr : &found->second;
}

qrm::Decision Ledger::decide(const PodSpec& pod, std::map<int, MemoryAmounts> available_memory,
                             const CpuCounts& promised, qrm::Plugins& external_policies) {
  if (is_released(pod.ref)) {
    Allocation shared = engine().fall_back(pod, pod.containers.front());
    shared.explanation += ", since berth release was run for its pod";
    return {.admitted = true, .allocations = {std::move(shared)}};
  }
  const ContainerRef container{.pod = pod.ref, .name = pod.containers.front().name};
  const Entry* existing = find(container);
  if (existing != nullptr) unbook(container);
  // The engine books what it decides. Taking that back is much cheaper than copying the state.
  const std::size_t allocations_before = state_.allocations.size();
  const std::map<int, BookedNode> memory_before = state_.memory;
  if (!promised.empty())
    state_.allocations.push_back(
        {.cpu_class = CpuClass::kDedicated, .cpus = state_.set_aside(machine(), promised)});
  state_.available = std::move(available_memory);
  qrm::Decision decision = options_.dry_run ? engine().plan(pod, state_, &external_policies)
                                            : engine().admit(pod, state_, &external_policies);
  state_.available.clear();
  state_.memory = memory_before;
  state_.allocations.resize(allocations_before);
  if (existing != nullptr) state_.adopt(machine(), existing->placed.allocation);
  return decision;
}

Ledger::Entry& Ledger::book(Allocation allocation) {
  const auto [item, is_new] = entries_.try_emplace(key_of(allocation.owner));
  if (!is_new) unbook(allocation.owner);
  foreign_.erase(item->first);
  state_.adopt(machine(), allocation);
  item->second.placed.allocation = std::move(allocation);
  return item->second;
}

void Ledger::unbook(const ContainerRef& container) {
  qrm::Engine::release(container.pod.uid, state_, nullptr, container.name);
}

void Ledger::release(const std::function<bool(const Entry&)>& matches) {
  constexpr std::size_t kMostRemembered = 256;
  const std::size_t released = std::erase_if(entries_, [&](const auto& item) {
    if (!matches(item.second)) return false;
    const Allocation& allocation = item.second.placed.allocation;
    // An external policy is told to forget the pod, so what it gave cannot be taken back.
    if (!allocation.cpus.empty() && allocation.plugins.empty())
      recently_released_.push_front(allocation);
    if (recently_released_.size() > kMostRemembered) recently_released_.pop_back();
    unbook(allocation.owner);
    return true;
  });
  if (released > 0) note_new_room();
}

void Ledger::note_new_room() {
  for (auto& [key, entry] : entries_) entry.retry_at = {};
  changed();
}

void Ledger::changed() {
  ++version_;
  CpuSet withheld;
  for (const auto& [key, entry] : entries_) {
    if (!is_immovable(entry)) continue;
    const CpuSet in_use = entry.is_alive() ? entry.possible_cpus : CpuSet();
    withheld |= (entry.placed.fixed_cpus | in_use) - entry.placed.allocation.cpus;
  }
  // A foreign cpuset with a reserved CPU is a shared pool, which would leave nothing to give out.
  for (const auto& [key, foreign] : foreign_) {
    if (!foreign.cpuset.cpus.intersects(machine().reserved)) withheld |= foreign.cpuset.cpus;
  }
  state_.withheld = withheld;
  pools_ = engine().pools(state_);
}

void Ledger::note_move(const Entry& entry, std::string old_value, std::string cause) {
  if (options_.dry_run) return;
  moves_.push_back({.type = "moved",
                    .container = entry.container(),
                    .old_value = std::move(old_value),
                    .new_value = describe_place(entry.placed.allocation),
                    .cause = std::move(cause)});
}

bool Ledger::is_foreign(const ContainerRef& container) const {
  const auto found = foreign_.find(key_of(container));
  return found != foreign_.end() && found->second.cpuset.container.id == container.id;
}

void Ledger::add_foreign(ForeignCpuset cpuset, TimePoint seen_at) {
  const Key key = key_of(cpuset.container);
  release([&](const Entry& entry) { return key_of(entry.container()) == key; });
  foreign_[key] = {.cpuset = std::move(cpuset), .seen_at = seen_at};
  changed();
}

void Ledger::forget_foreign(const std::function<bool(const Foreign&)>& matches) {
  if (std::erase_if(foreign_, [&](const auto& item) { return matches(item.second); }) > 0)
    note_new_room();
}

const Allocation* Ledger::recently_released(const ContainerRef& container) const {
  const auto found = std::ranges::find_if(recently_released_, [&](const Allocation& one) {
    return one.owner.pod.uid == container.pod.uid && one.owner.name == container.name;
  });
  return found == recently_released_.end() ? nullptr : &*found;
}

CpuSet Ledger::blocked_cpus(const Entry& entry) const {
  if (!is_immovable(entry) || !entry.is_alive()) return {};
  return entry.possible_cpus - entry.placed.fixed_cpus - entry.placed.allocation.cpus -
         machine().reserved;
}

Pin Ledger::desired_pin(const Entry& entry) const {
  const Topology& topology = *machine().topology;
  const Allocation& allocation = entry.placed.allocation;
  Pin pin{.cpus = allocation.cpus};
  if (is_immovable(entry)) pin.cpus |= entry.placed.fixed_cpus;
  pin.cpus &= topology.online;
  if (options_.may_pin_memory && !allocation.mems.empty())
    pin.mems = (allocation.mems | entry.placed.gpu_mems) & topology.node_ids();
  if (!allocation.cpus.empty() && entry.placed.original_quota > 0) pin.quota = kNoQuota;
  if (!pin.cpus.empty()) return pin;
  // Its pool may have gone with the policy that placed it.
  const auto pool = pools_.find(allocation.pool);
  pin.cpus = pool != pools_.end() ? pool->second : qrm::shared_pool(machine(), state_, false);
  return pin;
}

PlacementReading Ledger::to_save() const {
  PlacementReading reading{.mode = options_.dry_run ? Mode::kDryRun : Mode::kEnforce,
                           .policy = engine().section().policy,
                           .released_pods = released_pods_};
  reading.placements.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) reading.placements.push_back(entry.placed);
  for (const auto& [key, foreign] : foreign_) reading.foreign_cpusets.push_back(foreign.cpuset);
  return reading;
}

std::string describe_place(const Allocation& allocation) {
  return allocation.cpus.empty() ? "pool " + pool_title(allocation.pool)
                                 : describe_cpuset(allocation.cpus, allocation.mems);
}

Pin original_pin(const Placement& placed, const Topology& topology, const CpuSet& cpus_for_pods,
                 bool may_pin_memory) {
  Pin pin{.cpus = cpus_for_pods};
  if (placed.original_quota > 0) pin.quota = placed.original_quota;
  if (!may_pin_memory || placed.allocation.mems.empty()) return pin;
  for (const NumaNode& node : topology.nodes) {
    // The kernel refuses a cpuset that names a node without memory.
    if (node.has_memory()) pin.mems.insert(node.id);
  }
  return pin;
}

}  // namespace berth::allocate
