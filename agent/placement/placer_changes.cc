// How the Placer follows containers that start, are resized and end.

#include <algorithm>

#include "agent/placement/grants.h"
#include "agent/placement/placer.h"

namespace berth {
namespace {

bool is_live(const RuntimePod& pod, const RuntimeContainer& container) {
  return container.state == ContainerState::kRunning ||
         (pod.ready && container.state == ContainerState::kCreated);
}

}  // namespace

// A listing can be older than an event, and a container never goes back.
void Placer::advance(Entry& entry, ContainerState state) {
  if (state <= entry.state) return;
  entry.state = state;
  if (is_frozen(entry)) changed();
}

void Placer::set_state(const std::string& container_id, ContainerState state) {
  if (Entry* entry = find(container_id)) advance(*entry, state);
}

void Placer::take_listing(
    const RuntimeReading& listing,
    const std::function<void(const RuntimePod&, const RuntimeContainer&)>& meet) {
  for (const RuntimePod& pod : listing.pods) {
    for (const RuntimeContainer& container : pod.containers) {
      Entry* entry = find({pod.ref.uid, container.name}, container.id);
      if (entry != nullptr) advance(*entry, container.state);
      if ((entry == nullptr || !entry->pod) && is_live(pod, container)) meet(pod, container);
    }
  }
}

void Placer::resize(const RuntimeSpec& container) {
  Entry* entry = find(container.ref.id);
  if (entry == nullptr || !entry->pod) return;
  Placement& placed = entry->placed;
  if (container.quota > 0 && std::exchange(placed.lifted_quota, container.quota) != container.quota)
    changed();
  ContainerSpec& spec = entry->pod->containers[0];
  const Quantity request = Quantity::from_milli(requested_milli(container, entry->pod->qos()));
  if (container.shares == 0 || request == spec.request(kCpuResource)) return;
  spec.requests[std::string(kCpuResource)] = request;
  // A pool follows its members' requests. CPUs of its own stay as they are until it restarts.
  if (placed.allocation.cpus.empty())
    placed.allocation.requests[std::string(kCpuResource)] = request;
  entry->nonconformity = nonconformity(*settings_.engine, *entry->pod, placed.allocation);
  rebook(*entry);
}

void Placer::take_memory_limit(const Target& target, std::uint64_t limit) {
  Entry* entry = find(target.key, target.container_id);
  if (entry == nullptr || !entry->pod) return;
  Allocation& allocation = entry->placed.allocation;
  Quantity& known = allocation.requests[std::string(kMemoryResource)];
  if (limit <= known.rounded_up()) return;
  const qrm::Machine& machine = settings_.engine->machine();
  std::uint64_t booked = 0;
  for (const MemoryBlock& block : allocation.memory)
    booked += block.type == kMemoryResource ? block.bytes : 0;
  const std::uint64_t missing =
      state_.find_memory(machine, allocation.mems, std::string(kMemoryResource),
                         limit - std::min(limit, booked), allocation.memory);
  entry->pod->containers[0].limits[std::string(kMemoryResource)] = known = Quantity(limit);
  if (missing > 0 && is_frozen(*entry)) {
    entry->nonconformity = "Its memory limit has grown beyond what " + name_nodes(allocation.mems) +
                           " can give, and it cannot be updated.";
  } else if (missing > 0) {
    widen(allocation);
    allocation.explanation += "; its memory nodes were widened when its limit grew";
  }
  rebook(*entry);
}

// An empty set would leave the cgroup's as it is.
void Placer::widen(Allocation& allocation) const {
  const qrm::Machine& machine = settings_.engine->machine();
  for (const int node : qrm::Bits{machine.cpu_nodes}) {
    if (machine.allocatable(node, std::string(kMemoryResource)) > 0)
      allocation.mems.insert(machine.nodes[node].id);
  }
}

void Placer::rebook(const Entry& entry) {
  const Allocation& allocation = entry.placed.allocation;
  qrm::Engine::release(allocation.owner.pod.uid, state_, nullptr, allocation.owner.name);
  state_.adopt(settings_.engine->machine(), allocation);
  changed();
}

void Placer::release_sandbox(const std::string& sandbox_id, qrm::Plugins* plugins) {
  std::erase_if(refused_, [&](const auto& item) { return item.second.sandbox_id == sandbox_id; });
  release([&](const Entry& entry) { return entry.placed.sandbox_id == sandbox_id; }, plugins);
}

void Placer::release_gone(const RuntimeReading& listing, TimePoint began, const NodeView& view,
                          const std::function<bool(const std::string&)>& has_cgroup,
                          qrm::Plugins* plugins) {
  const auto listed = [&](const std::string& uid) {
    const auto pod = std::ranges::lower_bound(
        listing.pods, uid, {},
        [](const RuntimePod& one) -> const std::string& { return one.ref.uid; });
    return pod != listing.pods.end() && pod->ref.uid == uid ? &*pod : nullptr;
  };
  std::erase_if(refused_, [&](const auto& item) {
    return listed(item.first.first) != nullptr && !listed(item.first.first)->ready;
  });
  release(
      [&](const Entry& entry) {
        if (entry.since >= began) return false;
        return has_ended(entry, listed(entry.placed.allocation.owner.pod.uid), view) &&
               !has_cgroup(entry.placed.cgroup);
      },
      plugins);
}

bool Placer::has_ended(const Entry& entry, const RuntimePod* pod, const NodeView& view) {
  if (pod == nullptr) return true;
  const Placement& placed = entry.placed;
  const auto attempt =
      std::ranges::find(pod->containers, placed.allocation.owner.name, &RuntimeContainer::name);
  const bool has_attempt = attempt != pod->containers.end();
  if (has_attempt && is_live(*pod, *attempt)) return false;
  if (!pod->ready) return true;
  // The runtime lists a container only some time after it has asked about it.
  if (entry.state == ContainerState::kCreated &&
      (!has_attempt || attempt->id != placed.allocation.owner.id))
    return false;
  // One that has exited keeps its place for its next attempt, unless it is an init container.
  const auto staying = staying_containers(view, placed.allocation.owner.pod.namespace_name,
                                          placed.allocation.owner.pod.name);
  return staying && !staying->contains(placed.allocation.owner.name);
}

void Placer::confirm_devices(const NodeView& view, TimePoint asked) {
  for (auto& [key, entry] : entries_) {
    Placement& placed = entry.placed;
    if (placed.caveat.empty() || asked < entry.since) continue;
    const KubeletGift gift = find_gift({.ref = placed.allocation.owner}, view, true, std::nullopt);
    if (!gift.staying || (gift.staying->contains(key.second) &&
                          gift.devices.size() != placed.allocation.devices.size()))
      continue;
    placed.caveat.clear();
    ++version_;
  }
}

}  // namespace berth
