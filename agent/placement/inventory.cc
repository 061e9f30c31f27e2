#include "agent/placement/inventory.h"

#include <algorithm>
#include <set>

namespace berth {
namespace {

Quantity amount_in(const PolicyOptions& amounts, std::string_view resource) {
  const auto found = amounts.find(resource);
  return found == amounts.end() ? Quantity() : Quantity::parse(found->second).value_or(Quantity());
}

bool offers_memory(const NodeView& view) {
  return view.allocatable && !view.allocatable->holdings.memory.empty();
}

MemoryAmounts allocatable_memory(const NumaNode& node, const KubeletSettings& settings) {
  MemoryAmounts amounts = node.memory;
  std::uint64_t& ordinary = amounts[std::string(kMemoryResource)];
  for (const auto& [type, bytes] : node.memory) {
    if (type != kMemoryResource) ordinary -= std::min(ordinary, bytes);
  }
  if (!settings.reserved_memory || !settings.reserved_memory->contains(node.id)) return amounts;
  for (auto& [type, bytes] : amounts)
    bytes -= std::min(bytes, amount_in(settings.reserved_memory->at(node.id), type).rounded_up());
  return amounts;
}

bool same_blocks(const std::vector<MemoryBlock>& a, const std::vector<MemoryBlock>& b) {
  return std::ranges::is_permutation(a, b);
}

// The checkpoints go by UID. Without the runtime, what a container holds has to tell whose it is.
template <typename Entry, typename Holds>
const PodView* owner_of(const NodeView& view, const std::string& uid, const Entry& entry,
                        const std::set<const PodView*>& taken, const Holds& holds) {
  const auto found = std::ranges::find_if(view.pods, [&](const PodView& pod) {
    if (!pod.counts() || !pod.listed || taken.contains(&pod)) return false;
    if (!pod.uid.empty()) return pod.uid == uid;
    return std::ranges::any_of(pod.containers, [&](const ContainerView& container) {
      return entry.contains(container.name) && holds(container, entry.at(container.name));
    });
  });
  return found == view.pods.end() ? nullptr : &*found;
}

// Returns the pods whose memory it has booked.
std::set<const PodView*> book_checkpoint(const NodeView& view, const MemoryCheckpoint& checkpoint,
                                         qrm::State& state) {
  std::set<const PodView*> booked;
  // Snapshots may have the groups alone.
  if (checkpoint.entries.empty()) return booked;
  for (const auto& [id, node] : checkpoint.nodes) {
    if (node.blocks > 0) state.memory[id] = node;
  }
  for (const auto& [uid, entry] : checkpoint.entries) {
    const PodView* owner =
        owner_of(view, uid, entry, booked, [](const ContainerView& container, const auto& blocks) {
          return same_blocks(container.memory, blocks);
        });
    if (owner != nullptr) {
      booked.insert(owner);
      continue;
    }
    for (const auto& [name, blocks] : entry) {
      for (const MemoryBlock& block : blocks) state.unbook(block);
    }
  }
  return booked;
}

// List leaves out the devices that only an init container has had.
Grant unlisted_devices(const NodeView& view, const DeviceCheckpoint& checkpoint) {
  Grant grant{.pod = "(init containers)", .role = Role::kInit};
  std::set<const PodView*> seen;
  for (const auto& [uid, entry] : checkpoint.entries) {
    const PodView* owner =
        owner_of(view, uid, entry, seen, [](const ContainerView& container, const auto& devices) {
          return !devices.empty() &&
                 std::ranges::count(container.devices, devices.front().id, &DeviceView::id) > 0;
        });
    if (owner == nullptr) continue;
    seen.insert(owner);
    for (const auto& [name, devices] : entry) {
      for (const PluginDevice& device : devices)
        grant.devices.push_back({.resource = device.resource, .id = device.id});
    }
  }
  return grant;
}

}  // namespace

qrm::Offer to_offer(const DeviceView& device, const Topology& topology) {
  qrm::Offer offer{.resource = device.resource,
                   .id = device.id,
                   .nodes = device.nodes,
                   .pci_address = device.pci_address};
  for (const NumaNode& node : topology.nodes) {
    if (std::ranges::count(device.plugin_nodes, node.id) > 0) offer.plugin_nodes.insert(node.id);
  }
  return offer;
}

qrm::Inventory inventory_of(const NodeView& view, const KubeletSettings& settings) {
  const Topology& topology = *view.topology;
  qrm::Inventory inventory{.reserved_cpus = settings.reserved_cpus.value_or(CpuSet())};
  if (offers_memory(view) && settings.reserved_memory == view.kubelet.settings.reserved_memory) {
    for (const MemoryBlock& block : view.allocatable->holdings.memory) {
      if (block.nodes.size() == 1) inventory.memory[block.nodes.first()][block.type] += block.bytes;
    }
  } else {
    for (const NumaNode& node : topology.nodes)
      inventory.memory[node.id] = allocatable_memory(node, settings);
  }
  std::set<std::pair<std::string_view, std::string_view>> seen;
  const auto add = [&](const DeviceView& device, bool healthy) {
    if ((device.claim && device.nodes.empty()) || !seen.emplace(device.resource, device.id).second)
      return;
    inventory.devices.push_back(to_offer(device, topology));
    inventory.devices.back().healthy = healthy;
  };
  for (const DeviceView& device : view.allocatable_devices) add(device, true);
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceView& device : container.devices) add(device, false);
  });
  return inventory;
}

Quantity reserved_amount(const KubeletSettings& settings, std::string_view resource) {
  return Quantity::from_milli(
      amount_in(settings.system_reserved.value_or(PolicyOptions()), resource).milli() +
      amount_in(settings.kube_reserved.value_or(PolicyOptions()), resource).milli());
}

Resources totals_of(const NodeView& view, const KubeletSettings& settings,
                    const qrm::Inventory& inventory) {
  const auto less = [](std::uint64_t milli, std::uint64_t reserved) {
    return Quantity::from_milli(milli - std::min(milli, reserved));
  };
  // CPUs that the kubelet picked for an amount are that amount rounded up.
  const std::uint64_t amount = reserved_amount(settings, kCpuResource).milli();
  const std::uint64_t listed = inventory.reserved_cpus.size() * std::uint64_t{1000};
  const bool picked = listed == 0 || listed == (amount + 999) / 1000 * 1000;
  Resources totals = {
      {std::string(kCpuResource),
       less(view.topology->online.size() * std::uint64_t{1000}, picked ? amount : listed)}};
  for (const auto& [node, amounts] : inventory.memory) {
    for (const auto& [type, bytes] : amounts)
      totals[type] = Quantity(totals[type].rounded_up() + bytes);
  }
  Quantity& memory = totals[std::string(kMemoryResource)];
  if (memory.is_zero()) {
    memory = Quantity(std::uint64_t{1} << 50U);  // The topology does not say.
  } else if (!offers_memory(view) && !settings.reserved_memory) {
    memory = less(memory.milli(), reserved_amount(settings, kMemoryResource).milli());
  }
  return totals;
}

qrm::State kubelet_holdings(const NodeView& view, const KubeletState& checkpoints,
                            const qrm::Machine& machine) {
  qrm::State state;
  const std::set<const PodView*> booked =
      checkpoints.memory_checkpoint ? book_checkpoint(view, *checkpoints.memory_checkpoint, state)
                                    : std::set<const PodView*>();
  Grant unlisted{.pod = "(unlisted)", .role = Role::kInit};
  for (const PodView& pod : view.pods) {
    if (!pod.counts() || !pod.listed) continue;
    unlisted.cpus |= pod.exclusive_cpus();
    // Entries with no owner are those of pods that have gone, unless a pod's UID is unknown.
    if (pod.uid.empty()) unlisted.cpus |= view.kubelet.unlisted_cpus;
    for (const ContainerView& container : pod.containers) {
      // What Berth has given is not the kubelet's.
      if (container.placed_by_berth) {
        unlisted.cpus -= container.cpus;
        continue;
      }
      if (!container.holds_anything()) continue;
      Grant& grant = state.grants.emplace_back(
          Grant{.pod = pod.full_name(), .container = container.name, .cpus = container.cpus});
      if (!grant.cpus.empty()) grant.cpu_class = CpuClass::kDedicated;
      grant.requests[std::string(kCpuResource)] = Quantity(container.cpus.size());
      unlisted.cpus -= container.cpus;
      for (const MemoryBlock& block : container.memory) {
        grant.requests[block.type] = Quantity(block.bytes);
        if (!booked.contains(&pod) && pod.pod_level.memory.empty()) state.book(machine, block);
      }
      for (const DeviceView& device : container.devices)
        grant.devices.push_back({.resource = device.resource, .id = device.id});
    }
    for (const MemoryBlock& block : pod.pod_level.memory) {
      if (!booked.contains(&pod)) state.book(machine, block);
    }
  }
  state.grants.push_back(std::move(unlisted));
  if (checkpoints.device_checkpoint)
    state.grants.push_back(unlisted_devices(view, *checkpoints.device_checkpoint));
  return state;
}

}  // namespace berth
