#include "agent/allocate/placing.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/allocate/allocation_details.h"
#include "base/text.h"

namespace berth::allocate {
namespace {

using Entry = Ledger::Entry;

// Page cache is not counted: it is part of what the kernel can give.
std::uint64_t resident_bytes(const UsageReading* usage, const std::string& container_id,
                             const std::string& type, int node) {
  if (usage == nullptr || !usage->containers.contains(container_id)) return 0;
  const Usage& own = usage->containers.at(container_id);
  if (type != kMemoryResource && !own.hugepages.contains(type)) return 0;
  const BytesByNode& bytes = type == kMemoryResource ? own.anonymous : own.hugepages.at(type);
  return bytes.contains(node) ? bytes.at(node) : 0;
}

// What the kernel has available, less what pinned containers were given and have yet to touch.
std::map<int, MemoryAmounts> unpromised_memory(const Ledger& ledger, const DecisionInput& input) {
  std::map<int, MemoryAmounts> available = input.available_memory;
  for (const auto& [key, entry] : ledger.entries()) {
    for (const MemoryBlock& block : entry.placed.allocation.memory) {
      const std::uint64_t share = block.bytes / std::max(1, block.nodes.size());
      for (const int node : block.nodes) {
        if (!available.contains(node) || !available[node].contains(block.type)) continue;
        const std::uint64_t touched =
            resident_bytes(input.usage, entry.container().id, block.type, node);
        std::uint64_t& left = available[node][block.type];
        left -= std::min(left, share - std::min(share, touched));
      }
    }
  }
  return available;
}

// The containers that Berth cannot move, and that keep CPUs from being given out.
std::vector<std::string> blockers(const Ledger& ledger) {
  std::vector<std::string> names;
  for (const auto& [key, entry] : ledger.entries()) {
    const bool has_fixed_cpus =
        ledger.is_immovable(entry) && !ledger.machine().reserved.includes(entry.placed.fixed_cpus);
    if (has_fixed_cpus || !ledger.blocked_cpus(entry).empty())
      names.push_back(entry.container().str());
  }
  for (const auto& [key, foreign] : ledger.foreign()) {
    if (foreign.cpuset.cpus.intersects(ledger.state().withheld))
      names.push_back(foreign.cpuset.container.str());
  }
  return names;
}

// Nothing while an external policy has yet to answer.
std::optional<qrm::Decision> decide(Ledger& ledger, const PodSpec& pod, const CpuTokens& own_tokens,
                                    const DecisionInput& input) {
  const CpuCounts promised = promised_to_others(ledger, input.token_holders, own_tokens);
  qrm::Decision decision =
      ledger.decide(pod, unpromised_memory(ledger, input), promised, input.policies);
  if (input.policies.has_open_question()) return std::nullopt;
  if (decision.admitted) {
    std::string& explanation = decision.allocations.front().explanation;
    for (const std::string& note : decision.notes)
      explanation += ". " + note.substr(0, note.find_last_not_of('.') + 1);
  } else if (const std::vector<std::string> names = blockers(ledger); !names.empty()) {
    decision.explanation += fmt::format(
        " {} cannot be given out while {} may use them.",
        name_cpus(ledger.state().withheld - ledger.machine().reserved), name_some(names));
  }
  if (!decision.admitted && !promised.empty())
    decision.explanation +=
        " CPUs that are promised to holders of CPU tokens do not count as free.";
  return decision;
}

// An init container has ended before the others start, so it may use what they are promised.
CpuTokens usable_tokens(const ContainerRequest& request, const DecisionInput& input) {
  CpuTokens tokens = request.kubelet.cpu_tokens;
  const auto& listed = request.kubelet.pod_resources_containers;
  if (!listed || listed->contains(request.runtime.ref.name)) return tokens;
  for (const TokenHolder& holder : input.token_holders) {
    if (std::get<0>(holder.container) == request.pod.ref.uid)
      tokens.insert(holder.tokens.begin(), holder.tokens.end());
  }
  return tokens;
}

// Some CPUs that would keep all the promises to others than this container.
CpuSet cpus_for_promises(const Ledger& ledger, const ContainerRequest& request,
                         const DecisionInput& input) {
  return ledger.state().set_aside(
      ledger.machine(),
      promised_to_others(ledger, input.token_holders, usable_tokens(request, input)));
}

// Room comes with a release or a new policy, which the ledger notes. But at any time an external
// policy may recover, and a promise may lapse.
TimePoint next_try(const qrm::Decision& decision, const DecisionInput& input) {
  const bool may_pass = decision.reason == qrm::kPluginError || !input.token_holders.empty();
  return may_pass ? input.now + std::chrono::seconds(5) : TimePoint::max();
}

// Ties the entry to this attempt of its container.
Entry& attach(Ledger& ledger, Entry& entry, const ContainerRequest& request, TimePoint seen_at) {
  const RuntimeSpec& runtime = request.runtime;
  Placement& placed = entry.placed;
  placed.allocation.owner = runtime.ref;
  placed.sandbox_id = runtime.sandbox_id;
  placed.cgroup = runtime.cgroup;
  placed.has_gpu_hook = request.has_gpu_hook || (placed.has_gpu_hook && !request.kubelet.known);
  if (runtime.quota > 0) placed.original_quota = runtime.quota;
  // Lifted by an earlier run whose ledger is lost. A Guaranteed container's limit is its request.
  if (runtime.quota < 0 && placed.original_quota == 0 && request.pod.qos() == QosClass::kGuaranteed)
    placed.original_quota =
        static_cast<std::int64_t>(request.container().request(kCpuResource).milli()) *
        (runtime.period > 0 ? runtime.period : kDefaultPeriod) / 1000;
  placed.gpu_mems = request.gpu_mems;
  entry.pod = request.pod;
  entry.cpu_tokens = request.kubelet.cpu_tokens;
  entry.handler = runtime.handler;
  entry.awaits_creation = entry.has_no_cgroup = false;
  entry.lacks_cgroup_since.reset();
  entry.state = runtime.state;
  entry.seen_at = seen_at;
  entry.possible_cpus = request.actual ? request.actual->cpus : runtime.stored.cpus;
  if (entry.possible_cpus.empty()) entry.possible_cpus = ledger.machine().topology->online;
  ledger.refused().erase(Ledger::key_of(runtime.ref));
  return entry;
}

// Books what was decided, or the shared pool for a container that could not be placed.
Entry& record(Ledger& ledger, const ContainerRequest& request, const qrm::Decision& decision,
              const DecisionInput& input) {
  Allocation allocation = decision.admitted
                              ? decision.allocations.front()
                              : ledger.engine().fall_back(request.pod, request.container());
  // A running container may still have the memory nodes of an allocation that it has lost.
  const Allocation* lost = ledger.recently_released(request.runtime.ref);
  if (allocation.mems.empty() && lost != nullptr && request.actual &&
      lost->mems == request.actual->mems - request.gpu_mems)
    widen_memory_nodes(ledger.machine(), allocation);

  ++input.stats.decisions[decision.admitted ? "placed" : "fell_back"];
  Entry& entry = attach(ledger, ledger.book(std::move(allocation)), request, input.now);
  entry.retry_at = next_try(decision, input);
  entry.placed.failure = decision.admitted ? "" : decision.explanation;
  if (!request.kubelet.pod_resources_containers)
    entry.placed.caveat =
        "The kubelet did not say in time which devices it has, so it was placed by its checkpoint, "
        "or as if it had none.";
  return entry;
}

// Whether a container's next attempt may keep these exclusive CPUs: it asks for the same.
bool still_fits(const Ledger& ledger, const Allocation& allocation,
                const ContainerRequest& request) {
  const ContainerSpec& container = request.container();
  const auto is_given = [&](const AllocatedDevice& device) {
    const auto ids = container.given_devices.find(device.ref.resource);
    return ids != container.given_devices.end() && ids->second.contains(device.ref.id);
  };
  const bool same_devices = allocation.devices.size() == request.kubelet.devices.size() &&
                            std::ranges::all_of(allocation.devices, is_given);
  const auto same_request = [&](std::string_view resource) {
    const auto before = allocation.requests.find(resource);
    return (before != allocation.requests.end() ? before->second : Quantity()) ==
           container.request(resource);
  };
  return !allocation.cpus.empty() && !ledger.is_released(request.pod.ref) &&
         ledger.machine().topology->online.includes(allocation.cpus) &&
         same_request(kCpuResource) && same_request(kMemoryResource) &&
         (same_devices || !request.kubelet.pod_resources_containers);
}

// What a new container makes free: an earlier attempt that asked for something else, and the pod's
// init containers that have ended.
void release_predecessors(Ledger& ledger, const ContainerRequest& request) {
  const ContainerRef& created = request.runtime.ref;
  const auto& listed = request.kubelet.pod_resources_containers;
  ledger.release([&](const Entry& entry) {
    if (entry.container().pod.uid != created.pod.uid) return false;
    if (entry.container().name == created.name)
      return !still_fits(ledger, entry.placed.allocation, request);
    return !entry.is_alive() && listed && !listed->contains(entry.container().name);
  });
}

// A pod's first containers can be placed before anything shows that it has pod-level resources.
// Once a later one shows that, they give up their exclusive CPUs.
void share_earlier_containers(Ledger& ledger, const ContainerRequest& request) {
  if (!request.pod.has_pod_resources) return;
  for (auto& [key, entry] : ledger.entries()) {
    if (entry.container().pod.uid != request.pod.ref.uid || !entry.pod ||
        std::exchange(entry.pod->has_pod_resources, true) || entry.placed.allocation.cpus.empty() ||
        ledger.is_immovable(entry) ||
        how_it_is_outdated(ledger.engine(), *entry.pod, entry.placed.allocation).empty())
      continue;
    move_to_shared_pool(ledger, entry, "its pod has pod-level resources");
  }
}

// The entry of the container's earlier attempt; or one with what it had before its sandbox stopped,
// if nobody has taken that since. Null if it needs a decision.
Entry* earlier_place(Ledger& ledger, const ContainerRequest& request, const DecisionInput& input) {
  if (Entry* entry = ledger.find(request.runtime.ref)) return entry;
  const qrm::Machine& machine = ledger.machine();
  const Allocation* earlier = ledger.recently_released(request.runtime.ref);
  if (earlier == nullptr || !still_fits(ledger, *earlier, request) ||
      !(ledger.state().grantable_cpus(machine) - cpus_for_promises(ledger, request, input))
           .includes(earlier->held_cpus()))
    return nullptr;
  const qrm::State memory{.memory = ledger.state().memory,
                          .available = unpromised_memory(ledger, input)};
  const bool has_room = std::ranges::all_of(earlier->memory, [&](const MemoryBlock& block) {
    const qrm::Mask nodes = machine.mask_of(block.nodes);
    return qrm::count(nodes) == 1 &&
           memory.free_memory(machine, qrm::lowest(nodes), block.type) >= block.bytes;
  });
  if (!has_room || !how_it_is_outdated(ledger.engine(), request.pod, *earlier).empty())
    return nullptr;
  return &ledger.book(*earlier);
}

// Each update delays the new container's start, so only those in its way go with the reply. The
// cpuset actuator sees to the rest.
std::vector<Update> move_others_off(Ledger& ledger, const Entry& created) {
  const CpuSet taken = created.placed.allocation.held_cpus();
  std::vector<Update> updates;
  for (auto& [key, other] : ledger.entries()) {
    if (&other == &created || !other.is_alive() || !other.pod || ledger.is_immovable(other) ||
        !other.possible_cpus.intersects(taken))
      continue;
    other.possible_cpus = ledger.desired_pin(other).cpus;
    ++other.pin_generation;
    updates.push_back({.container_id = other.container().id, .pin = {.cpus = other.possible_cpus}});
  }
  return updates;
}

}  // namespace

std::optional<absl::StatusOr<Adjustment>> place_new_container(Ledger& ledger,
                                                              const ContainerRequest& request,
                                                              const DecisionInput& input,
                                                              bool may_update_others) {
  const RuntimeSpec& runtime = request.runtime;
  release_predecessors(ledger, request);
  share_earlier_containers(ledger, request);
  Entry* entry = earlier_place(ledger, request, input);
  if (entry != nullptr) {
    attach(ledger, *entry, request, input.now);
  } else {
    const std::optional<qrm::Decision> decision =
        decide(ledger, request.pod, usable_tokens(request, input), input);
    if (!decision) return std::nullopt;
    if (!decision->admitted && decision->must_place) {
      ++input.stats.decisions["refused"];
      ledger.refused()[Ledger::key_of(runtime.ref)] = {
          .allocation = ledger.engine().fall_back(request.pod, request.container()),
          .sandbox_id = runtime.sandbox_id,
          .failure = decision->explanation};
      return absl::ResourceExhaustedError("berth: " + decision->explanation);
    }
    entry = &record(ledger, request, *decision, input);
    if (!entry->placed.allocation.cpus.empty())
      ledger.note_move(*entry, "nothing", "it is being created");
  }

  entry->awaits_creation = true;
  entry->possible_cpus = {};  // It has not run yet, so it withholds nothing.
  ledger.changed();
  const Allocation& allocation = entry->placed.allocation;
  if (ledger.is_immovable(*entry) && allocation.cpus.empty()) {
    entry->placed.fixed_cpus = choose_fixed_cpus(
        ledger.machine(), ledger.state(), ledger.desired_pin(*entry).cpus,
        cpus_for_promises(ledger, request, input), request.container(), allocation);
    ledger.changed();
  }
  const Pin pin = ledger.desired_pin(*entry);
  // The adjustment clears the period with the quota, so the container gets the kernel's.
  if (pin.quota == kNoQuota && runtime.quota > 0 && runtime.period > 0)
    entry->placed.original_quota = runtime.quota * kDefaultPeriod / runtime.period;
  entry->possible_cpus = pin.cpus;
  return Adjustment{
      .pin = pin,
      .environment = environment_of(ledger.machine(), allocation),
      .others = may_update_others ? move_others_off(ledger, *entry) : std::vector<Update>()};
}

bool adopt_in_place(Ledger& ledger, const ContainerRequest& request, TimePoint listed_at) {
  const qrm::Engine& engine = ledger.engine();
  if (Entry* known = ledger.find(request.runtime.ref)) {
    const bool same_attempt = known->container().id == request.runtime.ref.id;
    // What NRI has told since the listing began is newer.
    if ((same_attempt && known->pod) || known->seen_at > listed_at) return true;
    if (same_attempt || still_fits(ledger, known->placed.allocation, request)) {
      attach(ledger, *known, request, listed_at).outdated =
          how_it_is_outdated(engine, request.pod, known->placed.allocation);
      ledger.changed();
      return true;
    }
    ledger.release([&](const Entry& entry) { return &entry == known; });
  }
  if (auto recovered = recover_allocation(engine, ledger.state(), request)) {
    attach(ledger, ledger.book(*std::move(recovered)), request, listed_at);
  } else if (request.has_gpu_hook && !ledger.options().update_gpu_containers) {
    Allocation shared = engine.fall_back(request.pod, request.container());
    shared.explanation = "the CPUs that it started with";
    Entry& entry = attach(ledger, ledger.book(std::move(shared)), request, listed_at);
    // If it has less than the whole pool, an earlier run has chosen its CPUs.
    if (!entry.possible_cpus.includes(ledger.state().grantable_cpus(ledger.machine())))
      entry.placed.fixed_cpus = entry.possible_cpus;
  } else {
    return false;
  }
  ledger.changed();
  return true;
}

void adopt(Ledger& ledger, const ContainerRequest& request, const DecisionInput& input) {
  if (adopt_in_place(ledger, request, input.now)) return;
  share_earlier_containers(ledger, request);
  const std::optional<qrm::Decision> decision =
      decide(ledger, request.pod, usable_tokens(request, input), input);
  if (!decision) return;
  const Entry& entry = record(ledger, request, *decision, input);
  ledger.changed();
  // The shared containers of the first pass are all in their pool's one entry.
  const bool is_shared = entry.placed.allocation.cpus.empty();
  if (request.actual && !(is_shared && (input.is_first_pass ||
                                        request.actual->cpus == ledger.desired_pin(entry).cpus)))
    ledger.note_move(entry, describe_cpuset(request.actual->cpus, request.actual->mems),
                     "it was running without a placement");
}

void move_to_shared_pool(Ledger& ledger, Ledger::Entry& entry, const std::string& cause) {
  const Allocation before = entry.placed.allocation;
  Allocation shared{.owner = before.owner,
                    .role = before.role,
                    .pool = ledger.engine().policy().default_pool(),
                    .requests = before.requests,
                    .explanation = "the shared pool, since " + cause};
  for (const AllocatedDevice& device : before.devices)
    shared.devices.push_back({.ref = device.ref});
  if (!before.mems.empty()) widen_memory_nodes(ledger.machine(), shared);
  ledger.note_move(ledger.book(std::move(shared)), describe_place(before), cause);
  ledger.note_new_room();
}

Ledger::Entry* next_to_retry(Ledger& ledger, TimePoint now) {
  for (auto& [key, entry] : ledger.entries()) {
    if ((!entry.placed.failure.empty() || entry.is_resumed) && entry.pod && entry.is_alive() &&
        !ledger.is_immovable(entry) && now >= entry.retry_at)
      return &entry;
  }
  return nullptr;
}

void retry(Ledger& ledger, Ledger::Entry& entry, const DecisionInput& input) {
  const std::optional<qrm::Decision> decision = decide(ledger, *entry.pod, entry.cpu_tokens, input);
  if (!decision) return;
  entry.retry_at = next_try(*decision, input);
  const bool was_resumed = std::exchange(entry.is_resumed, false);
  if (!decision->admitted) {
    if (!was_resumed) return;
    entry.placed.failure = decision->explanation;
    ledger.changed();
    return;
  }
  ++input.stats.decisions["placed"];
  const std::string before = describe_place(entry.placed.allocation);
  ledger.book(decision->allocations.front());
  if (before != describe_place(entry.placed.allocation))
    ledger.note_move(entry, before, was_resumed ? "berth resume was run" : "it fits now");
  entry.placed.failure.clear();
  entry.outdated.clear();
  ledger.changed();
}

}  // namespace berth::allocate
