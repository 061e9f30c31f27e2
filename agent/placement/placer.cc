// How containers get their places.

#include "agent/placement/placer.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/placement/grants.h"
#include "base/text.h"

namespace berth {
namespace {

// Page cache is not counted: it is part of what the kernel can give.
std::uint64_t resident_bytes(const UsageReading* usage, const std::string& container_id,
                             const std::string& type, int node) {
  if (usage == nullptr || !usage->containers.contains(container_id)) return 0;
  const Usage& own = usage->containers.at(container_id);
  if (type != kMemoryResource && !own.hugepages.contains(type)) return 0;
  const BytesByNode& bytes = type == kMemoryResource ? own.anonymous : own.hugepages.at(type);
  return bytes.contains(node) ? bytes.at(node) : 0;
}

// Room comes only with a release or a new policy, but a plugin may come back at any time.
TimePoint next_try(const qrm::Decision& decision, TimePoint now) {
  return decision.reason == qrm::kPluginError ? now + std::chrono::seconds(5) : TimePoint::max();
}

// "Container main gets ... . A note." less its start.
std::string notes_in(const qrm::Decision& decision) {
  const std::string& text = decision.explanation;
  const std::size_t end =
      text.find(decision.allocations[0].explanation) + decision.allocations[0].explanation.size();
  return text.size() > end + 1 ? text.substr(end, text.size() - end - 1) : "";
}

}  // namespace

Placer::Placer(Settings settings, const std::vector<Placement>& ledger)
    : settings_(std::move(settings)) {
  const qrm::Machine& machine = settings_.engine->machine();
  for (const Placement& placed : ledger) {
    const Key key(placed.allocation.owner.pod.uid, placed.allocation.owner.name);
    if (entries_.contains(key) || placed.allocation.held_cpus().intersects(state_.held_cpus()))
      continue;
    entries_[key] = {.placed = placed, .may_use = placed.fixed_cpus, .ask_again = {}};
    state_.adopt(machine, placed.allocation);
  }
  configure(settings_);
}

void Placer::configure(Settings settings) {
  const qrm::Engine& before = *settings_.engine;
  const qrm::Engine& engine = *settings.engine;
  const bool rules_changed = before.section() != engine.section() ||
                             before.machine().reserved != engine.machine().reserved;
  settings_ = std::move(settings);
  const CpuSet& online = engine.machine().topology->online;
  release(
      [&](const Entry& entry) {
        return !entry.placed.allocation.cpus.empty() &&
               !entry.placed.allocation.cpus.intersects(online);
      },
      nullptr);
  for (auto& [key, entry] : entries_) {
    entry.ask_again = {};
    if (rules_changed && entry.pod)
      entry.nonconformity = nonconformity(engine, *entry.pod, entry.placed.allocation);
  }
  changed();
}

Placer::Entry* Placer::find(const std::string& container_id) {
  const auto found = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry.second.placed.allocation.owner.id == container_id;
  });
  return found == entries_.end() ? nullptr : &found->second;
}

Placer::Entry* Placer::find(const Key& key, const std::string& container_id) {
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.placed.allocation.owner.id == container_id
             ? &found->second
             : nullptr;
}

bool Placer::knows(const std::string& container_id) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    return entry.second.pod && entry.second.placed.allocation.owner.id == container_id;
  });
}

void Placer::changed() {
  ++version_;
  CpuSet withheld;
  for (const auto& [key, entry] : entries_) {
    if (is_frozen(entry))
      withheld |= (entry.placed.fixed_cpus | (entry.alive() ? entry.may_use : CpuSet())) -
                  entry.placed.allocation.cpus;
  }
  state_.withheld = withheld;
  pools_ = settings_.engine->pools(state_);
}

void Placer::release(const std::function<bool(const Entry&)>& matches, qrm::Plugins* plugins) {
  const std::size_t released = std::erase_if(entries_, [&](const auto& item) {
    if (!matches(item.second)) return false;
    constexpr std::size_t kMostRemembered = 256;
    if (const Allocation& allocation = item.second.placed.allocation;
        !allocation.cpus.empty() && allocation.plugins.empty())
      lately_released_.push_front(allocation);
    if (lately_released_.size() > kMostRemembered) lately_released_.pop_back();
    qrm::Engine::release(item.first.first, state_, settings_.dry_run ? nullptr : plugins,
                         item.first.second);
    return true;
  });
  if (released == 0) return;
  for (auto& [key, entry] : entries_) entry.ask_again = {};
  changed();
}

// What the kernel has free, less what pinned containers may still come to use.
std::map<int, MemoryAmounts> Placer::unpromised_memory(const Moment& moment) const {
  std::map<int, MemoryAmounts> available = moment.available;
  for (const auto& [key, entry] : entries_) {
    for (const MemoryBlock& block : entry.placed.allocation.memory) {
      const std::uint64_t share = block.bytes / std::max(1, block.nodes.size());
      for (const int each : block.nodes) {
        const std::uint64_t untouched =
            share -
            std::min(share, resident_bytes(moment.usage.get(), entry.placed.allocation.owner.id,
                                           block.type, each));
        if (!available.contains(each) || !available[each].contains(block.type)) continue;
        available[each][block.type] -= std::min(available[each][block.type], untouched);
      }
    }
  }
  return available;
}

qrm::Decision Placer::decide(const PodSpec& pod, const Moment& moment) {
  const qrm::Engine& engine = *settings_.engine;
  state_.available = unpromised_memory(moment);
  qrm::Decision decision = settings_.dry_run ? engine.plan(pod, state_, moment.plugins)
                                             : engine.admit(pod, state_, moment.plugins);
  state_.available.clear();
  if (decision.admitted) {
    state_.allocations.back().explanation = decision.allocations[0].explanation +=
        notes_in(decision);
  } else if (const std::vector<std::string> names = blockers(); !names.empty()) {
    decision.explanation +=
        fmt::format(" {} cannot be given out while {} may use them.",
                    name_cpus(state_.withheld - engine.machine().reserved), name_some(names));
  }
  return decision;
}

// Links the entry to this attempt of its container.
Placer::Entry& Placer::attach(const Arrival& arrival, TimePoint now) {
  const RuntimeSpec& runtime = arrival.runtime;
  Entry& entry = entries_[{runtime.ref.pod.uid, runtime.ref.name}];
  Placement& placed = entry.placed;
  if (placed.allocation.owner.id != runtime.ref.id) entry.retry = {};
  placed.allocation.owner = runtime.ref;
  placed.sandbox_id = runtime.sandbox_id;
  placed.cgroup = runtime.cgroup;
  placed.frozen = arrival.hooked || (placed.frozen && !arrival.gift.known);
  if (runtime.quota > 0) placed.lifted_quota = runtime.quota;
  // Lifted by an earlier run whose ledger is lost. A Guaranteed container's limit is its request.
  if (runtime.quota < 0 && placed.lifted_quota == 0 && arrival.pod.qos() == QosClass::kGuaranteed)
    placed.lifted_quota =
        static_cast<std::int64_t>(arrival.container().request(kCpuResource).milli()) *
        runtime.period / 1000;
  entry.pod = arrival.pod;
  entry.state = runtime.state;
  entry.since = now;
  entry.may_use = arrival.actual ? arrival.actual->cpus : runtime.stored.cpus;
  if (entry.may_use.empty()) entry.may_use = settings_.engine->machine().topology->online;
  refused_.erase({runtime.ref.pod.uid, runtime.ref.name});
  return entry;
}

// The decision's grant is in the state already; a refusal's fall-back is added here.
void Placer::settle(const Arrival& arrival, const qrm::Decision& decision, TimePoint now) {
  const qrm::Engine& engine = *settings_.engine;
  if (!decision.admitted)
    state_.adopt(engine.machine(), engine.fall_back(arrival.pod, arrival.container()));
  ++decisions_[decision.admitted ? "placed" : "fell_back"];
  Entry& entry = attach(arrival, now);
  entry.placed.allocation = state_.allocations.back();
  entry.ask_again = next_try(decision, now);
  entry.placed.failure = decision.admitted ? "" : decision.explanation;
  const auto had_narrowed = [&](const Allocation& old) {
    return old.owner.pod.uid == arrival.pod.ref.uid && old.owner.name == arrival.runtime.ref.name &&
           old.mems == arrival.actual->mems;
  };
  if (entry.placed.allocation.mems.empty() && arrival.actual &&
      std::ranges::any_of(lately_released_, had_narrowed))
    widen(entry.placed.allocation);
  if (!arrival.gift.staying)
    entry.placed.caveat =
        "The kubelet did not say in time which devices it has, so it was placed by its checkpoint, "
        "or as if it had none.";
}

bool Placer::keeps_place(const Allocation& allocation, const Arrival& arrival) const {
  const ContainerSpec& container = arrival.container();
  const auto is_given = [&](const AllocatedDevice& device) {
    return container.given_devices.contains(device.ref.resource) &&
           container.given_devices.at(device.ref.resource).contains(device.ref.id);
  };
  const bool same_devices = allocation.devices.size() == arrival.gift.devices.size() &&
                            std::ranges::all_of(allocation.devices, is_given);
  const auto same_request = [&](std::string_view resource) {
    return (allocation.requests.contains(resource) ? allocation.requests.find(resource)->second
                                                   : Quantity()) == container.request(resource);
  };
  return !allocation.cpus.empty() &&
         settings_.engine->machine().topology->online.includes(allocation.cpus) &&
         same_request(kCpuResource) && same_request(kMemoryResource) &&
         (same_devices || !arrival.gift.staying);
}

// Gives a container what it had before its sandbox stopped, if nobody has taken that since.
bool Placer::take_back(const Arrival& arrival, const Moment& moment) {
  const auto allocation = std::ranges::find_if(lately_released_, [&](const Allocation& one) {
    return one.owner.pod.uid == arrival.pod.ref.uid && one.owner.name == arrival.runtime.ref.name;
  });
  const qrm::Machine& machine = settings_.engine->machine();
  if (allocation == lately_released_.end() || !keeps_place(*allocation, arrival) ||
      !state_.grantable_cpus(machine).includes(allocation->held_cpus()))
    return false;
  const auto has_room = [&](const MemoryBlock& block) {
    const qrm::Mask node = machine.mask_of(block.nodes);
    return qrm::count(node) == 1 &&
           state_.free_memory(machine, qrm::lowest(node), block.type) >= block.bytes;
  };
  state_.available = unpromised_memory(moment);
  const bool fits = std::ranges::all_of(allocation->memory, has_room);
  state_.available.clear();
  if (!fits || !nonconformity(*settings_.engine, arrival.pod, *allocation).empty()) return false;
  state_.adopt(machine, *allocation);
  entries_[{allocation->owner.pod.uid, allocation->owner.name}].placed.allocation = *allocation;
  return true;
}

absl::StatusOr<Adjustment> Placer::create(const Arrival& arrival, const Moment& moment) {
  const Key key(arrival.runtime.ref.pod.uid, arrival.runtime.ref.name);
  release(
      [&](const Entry& entry) {
        const Allocation& allocation = entry.placed.allocation;
        if (allocation.owner.pod.uid != key.first) return false;
        if (allocation.owner.name == key.second) return !keeps_place(allocation, arrival);
        return !entry.alive() && arrival.gift.staying &&
               !arrival.gift.staying->contains(allocation.owner.name);
      },
      moment.plugins);

  if (entries_.contains(key) || take_back(arrival, moment)) {
    attach(arrival, moment.now);
  } else if (const qrm::Decision decision = decide(arrival.pod, moment);
             decision.admitted || !decision.must_place) {
    settle(arrival, decision, moment.now);
  } else {
    ++decisions_["refused"];
    refused_[key] = {.allocation = {.owner = arrival.runtime.ref},
                     .sandbox_id = arrival.runtime.sandbox_id,
                     .failure = decision.explanation};
    return absl::ResourceExhaustedError("berth: " + decision.explanation);
  }
  Entry& entry = entries_.at(key);
  const qrm::Machine& machine = settings_.engine->machine();
  entry.may_use = {};
  changed();
  if (is_frozen(entry) && entry.placed.allocation.cpus.empty()) {
    entry.placed.fixed_cpus = choose_fixed_cpus(machine, state_, wanted(entry).cpus,
                                                arrival.container(), entry.placed.allocation);
    changed();
  }
  Adjustment adjustment{.pin = wanted(entry),
                        .environment = environment_of(machine, entry.placed.allocation)};
  entry.may_use = adjustment.pin.cpus;
  // Each update delays this container's start, so only those that it needs go with the reply.
  for (auto& [other_key, other] : entries_) {
    if (&other == &entry || !other.alive() || !other.pod || is_frozen(other) ||
        !other.may_use.intersects(entry.placed.allocation.held_cpus()))
      continue;
    other.may_use = wanted(other).cpus;
    other.retry.superseded();
    adjustment.others.push_back(
        {.container_id = other.placed.allocation.owner.id, .pin = {.cpus = other.may_use}});
  }
  return adjustment;
}

bool Placer::recognise(const Arrival& arrival, TimePoint now) {
  const RuntimeSpec& runtime = arrival.runtime;
  if (knows(runtime.ref.id)) return true;
  const qrm::Engine& engine = *settings_.engine;
  const Key key(runtime.ref.pod.uid, runtime.ref.name);
  if (const auto known = entries_.find(key); known != entries_.end()) {
    // What NRI has told since this listing began is newer.
    if (known->second.since > now) return true;
    if (known->second.placed.allocation.owner.id == runtime.ref.id ||
        keeps_place(known->second.placed.allocation, arrival)) {
      Entry& entry = attach(arrival, now);
      entry.nonconformity = nonconformity(engine, arrival.pod, entry.placed.allocation);
      changed();
      return true;
    }
    release([&](const Entry& entry) { return &entry == &known->second; }, nullptr);
  }
  if (auto allocation = recover_allocation(engine, state_, arrival)) {
    state_.adopt(engine.machine(), *allocation);
    attach(arrival, now).placed.allocation = *std::move(allocation);
  } else if (arrival.hooked && !settings_.update_hooked) {
    state_.adopt(engine.machine(), engine.fall_back(arrival.pod, arrival.container()));
    Entry& entry = attach(arrival, now);
    entry.placed.allocation = state_.allocations.back();
    entry.placed.allocation.explanation = "the CPUs that it started with";
    // Less than the whole pool: an earlier run has chosen them.
    if (!entry.may_use.includes(state_.grantable_cpus(engine.machine())))
      entry.placed.fixed_cpus = entry.may_use;
  } else {
    return false;
  }
  changed();
  return true;
}

void Placer::adopt(const Arrival& arrival, const Moment& moment) {
  if (recognise(arrival, moment.now)) return;
  settle(arrival, decide(arrival.pod, moment), moment.now);
  changed();
}

bool Placer::retry_one(const Moment& moment) {
  for (auto& [key, entry] : entries_) {
    if (entry.placed.failure.empty() || !entry.pod || !entry.alive() || is_frozen(entry) ||
        moment.now < entry.ask_again)
      continue;
    qrm::Engine::release(key.first, state_, nullptr, key.second);
    const qrm::Decision decision = decide(*entry.pod, moment);
    entry.ask_again = next_try(decision, moment.now);
    if (decision.admitted) {
      ++decisions_["placed"];
      entry.placed.allocation = decision.allocations[0];
      entry.placed.failure.clear();
      entry.nonconformity.clear();
      changed();
    } else {
      state_.adopt(settings_.engine->machine(), entry.placed.allocation);
    }
    return true;
  }
  return false;
}

}  // namespace berth
