#include "agent/allocate/container_changes.h"

#include <algorithm>

#include "agent/allocate/allocation_details.h"
#include "agent/allocate/container_request.h"

namespace berth::allocate {
namespace {

bool is_live(const RuntimePod& pod, const RuntimeContainer& container) {
  return container.state == ContainerState::kRunning ||
         (pod.ready && container.state == ContainerState::kCreated);
}

// The kubelet sets a quota anew when it resizes a container.
void remember_quota(Ledger& ledger, Ledger::Entry& entry, std::int64_t quota) {
  if (quota > kSmallestQuota && std::exchange(entry.placed.original_quota, quota) != quota)
    ledger.changed();
}

// Widens the memory nodes if they have no room for a limit that has grown.
void follow_memory_limit(Ledger& ledger, Ledger::Entry& entry, std::uint64_t limit) {
  const std::string memory(kMemoryResource);
  if (limit <= entry.placed.allocation.requests[memory].rounded_up()) return;
  Allocation allocation = entry.placed.allocation;
  const Allocation before = allocation;
  std::uint64_t booked = 0;
  for (const MemoryBlock& block : allocation.memory)
    booked += block.type == memory ? block.bytes : 0;
  const std::uint64_t missing =
      ledger.state().find_memory(ledger.machine(), allocation.mems, memory,
                                 limit - std::min(limit, booked), allocation.memory);
  entry.pod->containers.front().limits[memory] = allocation.requests[memory] = Quantity(limit);
  if (missing > 0 && ledger.is_immovable(entry)) {
    entry.outdated = "Its memory limit has grown beyond what " + name_nodes(allocation.mems) +
                     " can give, and it cannot be updated.";
  } else if (missing > 0) {
    widen_memory_nodes(ledger.machine(), allocation);
    allocation.explanation += "; its memory got more NUMA nodes when its limit grew";
  }
  ledger.book(std::move(allocation));
  if (entry.placed.allocation.mems != before.mems)
    ledger.note_move(entry, describe_place(before), "its memory limit has grown");
  ledger.changed();
}

// An exiting container loses its cgroup too, but a later listing then no longer has it running.
void follow_missing_cgroup(Context& context, Ledger::Entry& entry, bool has_cgroup) {
  if (has_cgroup)
    entry.lacks_cgroup_since.reset();
  else if (!entry.lacks_cgroup_since)
    entry.lacks_cgroup_since = context.now;
  entry.has_no_cgroup =
      !has_cgroup && context.has_runtime() &&
      context.node.read_at(Source::kRuntime) > *entry.lacks_cgroup_since + kLongestExit &&
      context.node.readings.runtime->find_container(entry.container()) != nullptr;
  if (has_cgroup || entry.has_no_cgroup) context.unmanaged.saw_cgroup(entry.handler, has_cgroup);
}

}  // namespace

void advance_state(Ledger& ledger, Ledger::Entry& entry, ContainerState state) {
  if (state <= entry.state) return;
  entry.state = state;
  if (ledger.is_immovable(entry)) ledger.changed();
}

std::vector<ListedContainer> follow_listing(Ledger& ledger, const RuntimeReading& listing,
                                            TimePoint listed_at) {
  std::vector<ListedContainer> unknown;
  for (const RuntimePod& pod : listing.pods) {
    for (const RuntimeContainer& container : pod.containers) {
      const auto item = ledger.entries().find(std::tie(pod.ref.uid, container.name));
      const bool has_entry =
          item != ledger.entries().end() && item->second.container().id == container.id;
      if (has_entry) {
        advance_state(ledger, item->second, container.state);
        item->second.awaits_creation = false;
      }
      const ListedContainer listed{.pod = &pod, .container = &container};
      if ((!has_entry || !item->second.pod) && is_live(pod, container) &&
          !ledger.is_foreign(listed.ref()))
        unknown.push_back(listed);
    }
  }
  std::erase_if(ledger.refused(), [&](const auto& refused) {
    const RuntimePod* pod = listing.find_pod(refused.second.allocation.owner.pod.uid);
    return pod != nullptr && !pod->ready;
  });
  const auto has_gone = [&](const std::string& uid) {
    const auto next = ledger.entries().lower_bound(Ledger::Key(uid, ""));
    return listing.find_pod(uid) == nullptr &&
           (next == ledger.entries().end() || next->second.container().pod.uid != uid);
  };
  if (std::erase_if(ledger.released_pods(), has_gone) > 0) ledger.changed();
  ledger.forget_foreign([&](const Ledger::Foreign& foreign) {
    // The runtime lists a container only some time after its CreateContainer call.
    constexpr Duration kLongestCreation = std::chrono::minutes(2);
    const ContainerRef& container = foreign.cpuset.container;
    const RuntimePod* pod = listing.find_pod(container.pod.uid);
    if (foreign.seen_at >= listed_at) return false;
    if (const RuntimeContainer* attempt = listing.find_container(container))
      return !is_live(*pod, *attempt);
    return pod == nullptr || !pod->ready || listed_at > foreign.seen_at + kLongestCreation;
  });
  return unknown;
}

void follow_resize(Ledger& ledger, const RuntimeSpec& container) {
  Ledger::Entry* entry = ledger.find_attempt(container.ref);
  if (entry == nullptr || !entry->pod) return;
  remember_quota(ledger, *entry, container.quota);
  ContainerSpec& spec = entry->pod->containers.front();
  const Quantity request = Quantity::from_milli(requested_milli(container, entry->pod->qos()));
  if (container.shares == 0 || entry->pod->has_pod_resources ||
      request == spec.request(kCpuResource))
    return;
  spec.requests[std::string(kCpuResource)] = request;
  // A pool follows its members' requests. Exclusive CPUs stay as they are until a restart.
  Allocation allocation = entry->placed.allocation;
  if (allocation.cpus.empty()) allocation.requests[std::string(kCpuResource)] = request;
  entry->outdated = how_it_is_outdated(ledger.engine(), *entry->pod, allocation);
  ledger.book(std::move(allocation));
  ledger.changed();
}

void follow_cgroup(Context& context, const CpusetOutcome& outcome) {
  Ledger& ledger = *context.ledger;
  Ledger::Entry* entry = ledger.find_attempt(outcome.desired->container);
  if (entry == nullptr || !entry->pod || entry->state != ContainerState::kRunning) return;
  follow_missing_cgroup(context, *entry, outcome.actual.has_value());
  if (!outcome.actual) return;
  const Pin& actual = *outcome.actual;
  if (outcome.memory_limit) follow_memory_limit(ledger, *entry, *outcome.memory_limit);
  if (ledger.is_immovable(*entry)) {
    if (std::exchange(entry->possible_cpus, actual.cpus) != actual.cpus) ledger.changed();
    return;
  }
  entry->possible_cpus = actual.cpus | ledger.desired_pin(*entry).cpus;
  remember_quota(ledger, *entry, actual.quota.value_or(0));
}

void free_pod(Ledger& ledger, const std::string& sandbox_id) {
  std::erase_if(ledger.refused(),
                [&](const auto& refused) { return refused.second.sandbox_id == sandbox_id; });
  ledger.release([&](const Ledger::Entry& entry) { return entry.placed.sandbox_id == sandbox_id; });
}

bool has_ended(const Ledger::Entry& entry, const RuntimeReading& listing, TimePoint listed_at,
               const NodeView& view) {
  if (entry.seen_at >= listed_at) return false;
  const ContainerRef& container = entry.container();
  const RuntimePod* pod = listing.find_pod(container.pod.uid);
  if (pod == nullptr) return true;
  const auto attempt = std::ranges::find(pod->containers, container.name, &RuntimeContainer::name);
  const bool has_attempt = attempt != pod->containers.end();
  if (has_attempt && is_live(*pod, *attempt)) return false;
  if (!pod->ready) return true;
  // The runtime lists a container only some time after its CreateContainer call.
  if (entry.state == ContainerState::kCreated && (!has_attempt || attempt->id != container.id))
    return false;
  // A container that has exited keeps its place for its restart, unless it is an init container.
  const PodView* listed = find_in_pod_resources(view, container.pod);
  return listed != nullptr && !pod_resources_containers(*listed).contains(container.name);
}

void confirm_devices(Ledger& ledger, const NodeView& view, TimePoint read_at) {
  for (auto& [key, entry] : ledger.entries()) {
    Placement& placed = entry.placed;
    if (placed.caveat.empty() || read_at < entry.seen_at) continue;
    const KubeletDevices kubelet = find_kubelet_devices({.ref = entry.container()}, view, true, {});
    if (!kubelet.pod_resources_containers) continue;
    if (kubelet.pod_resources_containers->contains(entry.container().name) &&
        kubelet.devices.size() != placed.allocation.devices.size())
      continue;
    placed.caveat.clear();
    ledger.changed();
  }
}

}  // namespace berth::allocate
