#include "agent/serve/pod_replies.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "agent/reconcile/accounting.h"
#include "protos/podresources.h"

namespace berth {
namespace {

using Quantities = google::protobuf::RepeatedPtrField<podresources::TopologyAwareQuantity>;

struct Amount {
  double total = 0;
  std::map<int, double> by_node;
};

void add_quantity(int node, double value, Quantities& list) {
  podresources::TopologyAwareQuantity& quantity = *list.Add();
  quantity.set_node(static_cast<std::uint64_t>(node));
  quantity.set_resource_value(value);
}

// As in Katalyst, CPUs and memory are not "node resources": the kubelet reports those itself.
template <typename Resource>
void describe(const std::string& name, Resource& resource) {
  resource.set_resource_name(name);
  resource.set_is_node_resource(name.find('/') != std::string::npos);
  resource.set_is_scalar_resource(true);
}

std::map<std::string, Amount> amounts_of(const NodeView& view, const ContainerView& container) {
  std::map<std::string, Amount> amounts;
  if (!container.cpus.empty()) {
    Amount& cpus = amounts[std::string(kCpuResource)];
    cpus.total = container.cpus.size();
    for (const NumaNode& node : view.topology->nodes) {
      if (node.cpus.intersects(container.cpus))
        cpus.by_node[node.id] = (node.cpus & container.cpus).size();
    }
  }
  for (const MemoryBlock& block : container.memory) {
    BytesByNode room;
    for (const NumaResource& row : view.resources) {
      if (row.node && row.resource == block.type)
        room[*row.node] = row.allocatable.value_or(row.capacity.value_or(0));
    }
    Amount& memory = amounts[block.type];
    memory.total += static_cast<double>(block.bytes);
    for (const auto& [node, bytes] : spread(block, room))
      memory.by_node[node] += static_cast<double>(bytes);
  }
  for (const DeviceRef& device : container.devices) {
    if (device.from_dra) continue;
    Amount& devices = amounts[device.resource];
    ++devices.total;
    for (const int node : device.nodes) ++devices.by_node[node];
  }
  return amounts;
}

void add_placement(const ContainerView& container, podresources::ContainerResources& entry) {
  for (const int cpu : container.cpus) entry.add_cpu_ids(cpu);
  if (!entry.memory().empty()) return;
  for (const MemoryBlock& block : container.memory) {
    podresources::ContainerMemory& memory = *entry.add_memory();
    memory.set_memory_type(block.type);
    memory.set_size(block.bytes);
    for (const int node : block.nodes) memory.mutable_topology()->add_nodes()->set_id(node);
  }
}

void fill(const NodeView& view, const PodView& pod, podresources::PodResources& message) {
  message.ParseFromString(pod.wire);
  message.mutable_labels()->insert(pod.labels.begin(), pod.labels.end());
  message.mutable_annotations()->insert(pod.annotations.begin(), pod.annotations.end());
  // The view has the listed containers first, in the same order.
  auto container = pod.containers.begin();
  for (podresources::ContainerResources& entry : *message.mutable_containers()) {
    const ContainerView& same = *container++;
    if (same.placed_by_berth) add_placement(same, entry);
    if (!entry.resources().empty()) continue;  // Katalyst's kubelet sends its own.
    for (const auto& [name, amount] : amounts_of(view, same)) {
      podresources::TopologyAwareResource& resource = *entry.add_resources();
      describe(name, resource);
      resource.set_aggregated_quantity(amount.total);
      resource.set_original_aggregated_quantity(amount.total);
      for (const auto& [node, value] : amount.by_node) {
        add_quantity(node, value, *resource.mutable_topology_aware_quantity_list());
      }
      *resource.mutable_original_topology_aware_quantity_list() =
          resource.topology_aware_quantity_list();
    }
  }
}

// Maps are otherwise written in no set order.
std::string stable_bytes(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream output(&bytes);
    google::protobuf::io::CodedOutputStream coded(&output);
    coded.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&coded);
  }
  return bytes;
}

void add_allocatable_resources(const NodeView& view,
                               podresources::AllocatableResourcesResponse& reply) {
  std::map<std::string, std::vector<const NumaResource*>> rows;
  for (const NumaResource& row : view.resources) {
    // A DRA driver is no resource that a pod could request.
    if (row.allocatable && !view.dra_drivers.contains(row.resource))
      rows[row.resource].push_back(&row);
  }
  for (const auto& [name, list] : rows) {
    podresources::AllocatableTopologyAwareResource& resource = *reply.add_resources();
    describe(name, resource);
    double allocatable = 0;
    double capacity = 0;
    for (const NumaResource* row : list) {
      const auto offered = static_cast<double>(row->allocatable.value_or(0));
      const auto present = static_cast<double>(row->capacity.value_or(0));
      allocatable += offered;
      capacity += present;
      if (!row->node) continue;
      add_quantity(*row->node, offered,
                   *resource.mutable_topology_aware_allocatable_quantity_list());
      add_quantity(*row->node, present, *resource.mutable_topology_aware_capacity_quantity_list());
    }
    // A device on several nodes is in each node's row, but is one device.
    for (const DeviceRef& device : view.allocatable_devices) {
      const int repeats = device.resource == name ? std::max(device.nodes.size() - 1, 0) : 0;
      allocatable -= repeats;
      capacity -= repeats;
    }
    resource.set_aggregated_allocatable_quantity(allocatable);
    resource.set_aggregated_capacity_quantity(capacity);
  }
}

}  // namespace

std::string list_reply(const NodeView& view) {
  // Messages may be joined as bytes, so only one pod is ever parsed at a time.
  std::string bytes;
  for (const PodView& pod : view.pods) {
    if (!pod.listed) continue;
    podresources::ListPodResourcesResponse one;
    fill(view, pod, *one.add_pod_resources());
    bytes += stable_bytes(one);
  }
  return bytes + view.list_unknown_fields;
}

std::string allocatable_reply(const NodeView& view) {
  podresources::AllocatableResourcesResponse reply;
  reply.ParseFromString(view.allocatable ? view.allocatable->wire : "");
  if (reply.resources().empty()) add_allocatable_resources(view, reply);
  return stable_bytes(reply);
}

std::string get_reply(const NodeView& view, const PodView& pod) {
  podresources::GetPodResourcesResponse reply;
  fill(view, pod, *reply.mutable_pod_resources());
  return stable_bytes(reply);
}

}  // namespace berth
