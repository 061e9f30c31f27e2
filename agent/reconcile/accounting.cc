#include "agent/reconcile/accounting.h"

#include <algorithm>

#include "model/device_keys.h"
#include "model/dra_drivers.h"

namespace berth {
namespace {

constexpr int kNoNode = kMaxId + 1;

class Table {
 public:
  NumaResource& at(int node, std::string_view resource) {
    // CPUs, memory, hugepages, then devices.
    int rank = resource.starts_with("hugepages-") ? 1 : 2;
    if (resource == kCpuResource || resource == kMemoryResource) rank = 0;
    const auto [entry, is_new] = rows_.try_emplace({node, rank, resource});
    if (is_new)
      entry->second = {.node = node == kNoNode ? std::nullopt : std::optional(node),
                       .resource = std::string(resource)};
    return entry->second;
  }

  std::vector<NumaResource> finish(bool assignments_known) && {
    std::vector<NumaResource> rows;
    rows.reserve(rows_.size());
    for (auto& [key, row] : rows_) {
      if (assignments_known) row.assigned = row.assigned.value_or(0);
      rows.push_back(std::move(row));
    }
    return rows;
  }

 private:
  // The keys point into the view.
  std::map<std::tuple<int, int, std::string_view>, NumaResource> rows_;
};

void add(std::optional<std::uint64_t>& amount, std::uint64_t more) {
  amount = amount.value_or(0) + more;
}

void count_cpus(const NodeView& view, Table& table) {
  CpuSet assigned = view.kubelet.unlisted_cpus;
  for (const PodView& pod : view.pods) {
    if (pod.is_active()) assigned |= pod.exclusive_cpus();
  }
  const auto count = [&](int node, const CpuSet& cpus) {
    NumaResource& row = table.at(node, kCpuResource);
    row.capacity = cpus.size();
    // Under CPU policy none the kubelet reports no allocatable CPUs, which means unknown, not zero.
    if (view.allocatable && !view.allocatable->holdings.cpus.empty()) {
      row.allocatable = (cpus & view.allocatable->holdings.cpus).size();
    }
    if (view.kubelet.known) row.assigned = (cpus & assigned).size();
  };
  CpuSet nodeless = view.topology->online;
  for (const NumaNode& node : view.topology->nodes) {
    count(node.id, node.cpus);
    nodeless -= node.cpus;
  }
  if (!nodeless.empty()) count(kNoNode, nodeless);
}

std::vector<const MemoryBlock*> assigned_blocks(const NodeView& view) {
  std::vector<const MemoryBlock*> blocks;
  for (const PodView& pod : view.pods) {
    if (!pod.is_active()) continue;
    for (const MemoryBlock& block : pod.pod_level.memory) blocks.push_back(&block);
    for (const ContainerView& container : pod.containers) {
      for (const MemoryBlock& block : container.memory) {
        if (std::ranges::count(pod.pod_level.memory, block.type, &MemoryBlock::type) == 0) {
          blocks.push_back(&block);
        }
      }
    }
  }
  // Blocks with the fewest NUMA nodes to choose from are counted first.
  std::ranges::stable_sort(blocks, {},
                           [](const MemoryBlock* block) { return block->nodes.size(); });
  return blocks;
}

void count_memory(const NodeView& view, Table& table) {
  const bool offered = offers_memory(view);
  for (const NumaNode& node : view.topology->nodes) {
    for (const auto& [resource, bytes] : node.memory) {
      NumaResource& row = table.at(node.id, resource);
      row.capacity = bytes;
      if (offered) row.allocatable = 0;
    }
  }
  if (offered) {
    for (const MemoryBlock& block : view.allocatable->holdings.memory) {
      add(table.at(block.nodes.size() == 1 ? block.nodes.first() : kNoNode, block.type).allocatable,
          block.bytes);
    }
  }
  for (const MemoryBlock* block : assigned_blocks(view)) {
    BytesByNode room;
    for (const int node : block->nodes) {
      const NumaResource& row = table.at(node, block->type);
      const std::uint64_t limit = row.allocatable.value_or(row.capacity.value_or(0));
      room[node] = limit - std::min(limit, row.assigned.value_or(0));
    }
    for (const auto& [node, bytes] : spread(*block, room))
      add(table.at(node, block->type).assigned, bytes);
    if (block->nodes.empty()) add(table.at(kNoNode, block->type).assigned, block->bytes);
  }
}

// These are counts of ids, so an id stays where its plugin offers it.
std::vector<int> nodes_that_count(const DeviceRef& device) {
  std::vector<int> nodes(device.nodes.begin(), device.nodes.end());
  if (device.is_swapped) nodes.assign(device.plugin_nodes.begin(), device.plugin_nodes.end());
  if (nodes.empty()) nodes.push_back(kNoNode);
  return nodes;
}

void count_devices(const NodeView& view, Table& table) {
  DeviceKeys seen(view.allocatable_devices.size());
  DeviceKeys assigned;
  std::set<std::string_view> known_drivers;  // Nothing else tells how many devices a driver has.
  std::map<DeviceRef::Key, const DeviceRef*> whole_devices;  // By driver and PCI address.
  for (const DeviceRef& device : view.dra_devices) {
    known_drivers.insert(device.resource);
    if (!device.pci_address.empty() && !is_partition(device))
      whole_devices.emplace(DeviceRef::Key(device.resource, device.pci_address), &device);
  }
  // A GPU that is offered whole counts once, however many partitions of it are offered or claimed.
  const auto counted_as = [&](const DeviceRef& device) {
    const auto whole = whole_devices.find({device.resource, device.pci_address});
    return whole != whole_devices.end() && (is_partition(device) || is_assumed(*whole->second))
               ? whole->second->key()
               : device.key();
  };
  const auto count = [&](const DeviceRef& device, DeviceRef::Key key,
                         std::optional<std::uint64_t> NumaResource::* column) {
    if (!may_be_pci_device(device)) return;
    const bool is_new = seen.insert(key).second;
    for (const int node : nodes_that_count(device)) {
      NumaResource& row = table.at(node, device.resource);
      add(row.*column, 1);
      if (device.from_dra ? !known_drivers.contains(device.resource) : !view.allocatable) continue;
      add(row.capacity, is_new ? 1 : 0);
      add(row.allocatable, 0);
    }
  };
  for (const auto* offers : {&view.allocatable_devices, &view.dra_devices}) {
    for (const DeviceRef& device : *offers) {
      if (counted_as(device) == device.key())
        count(device, device.key(), &NumaResource::allocatable);
    }
  }
  for_each_container(view, [&](const PodView&, const ContainerView& container) {
    for (const DeviceRef& device : container.devices) {
      const DeviceRef::Key key = counted_as(device);
      if (!device.resource.empty() && assigned.insert(key).second)
        count(device, key, &NumaResource::assigned);
    }
  });
}

}  // namespace

BytesByNode spread(const MemoryBlock& block, const BytesByNode& room) {
  BytesByNode shares;
  std::uint64_t left = block.bytes;
  for (const int node : block.nodes) {
    const auto limit = room.find(node);
    left -= shares[node] = std::min(left, limit == room.end() ? 0 : limit->second);
  }
  if (!shares.empty()) shares.rbegin()->second += left;
  return shares;
}

std::vector<NumaResource> count_resources(const NodeView& view) {
  Table table;
  count_cpus(view, table);
  count_memory(view, table);
  count_devices(view, table);
  return std::move(table).finish(view.kubelet.known);
}

}  // namespace berth
