#include "providers/kubelet/replies.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "base/rpc/unordered_digest.h"

namespace berth {
namespace {

using google::protobuf::RepeatedPtrField;
using google::protobuf::io::CodedOutputStream;

// Equal keys are ordered by their bytes, so the result never depends on the order given.
template <typename Message, typename Key>
void sort_by(RepeatedPtrField<Message>& messages, Key key) {
  std::sort(messages.pointer_begin(), messages.pointer_end(),
            [&](const Message* a, const Message* b) {
              const auto order = key(*a) <=> key(*b);
              return order != 0 ? order < 0 : a->SerializeAsString() < b->SerializeAsString();
            });
}

template <typename Message>
void sort_topology(Message& message) {
  if (!message.has_topology()) return;
  sort_by(*message.mutable_topology()->mutable_nodes(),
          [](const podresources::NUMANode& node) { return node.id(); });
}

template <typename Message>
std::int64_t first_node(const Message& message) {
  return message.topology().nodes().empty() ? -1 : message.topology().nodes(0).id();
}

template <typename Message>
void sort_cpus_and_memory(Message& message) {
  std::sort(message.mutable_cpu_ids()->begin(), message.mutable_cpu_ids()->end());
  for (podresources::ContainerMemory& block : *message.mutable_memory()) sort_topology(block);
  sort_by(*message.mutable_memory(), [](const podresources::ContainerMemory& block) {
    return std::tuple(std::string_view(block.memory_type()), first_node(block));
  });
}

void sort_devices(RepeatedPtrField<podresources::ContainerDevices>& devices) {
  for (podresources::ContainerDevices& entry : devices) {
    std::sort(entry.mutable_device_ids()->begin(), entry.mutable_device_ids()->end());
    sort_topology(entry);
  }
  sort_by(devices, [](const podresources::ContainerDevices& entry) {
    const std::string_view id =
        entry.device_ids().empty() ? std::string_view() : entry.device_ids(0);
    return std::tuple(std::string_view(entry.resource_name()), id, first_node(entry));
  });
}

void sort_claims(RepeatedPtrField<podresources::DynamicResource>& claims) {
  for (podresources::DynamicResource& claim : claims) {
    for (podresources::ClaimResource& device : *claim.mutable_claim_resources()) {
      sort_by(*device.mutable_cdi_devices(),
              [](const podresources::CDIDevice& cdi) { return std::string_view(cdi.name()); });
    }
    sort_by(*claim.mutable_claim_resources(), [](const podresources::ClaimResource& device) {
      return std::tie(device.driver_name(), device.pool_name(), device.device_name());
    });
  }
  sort_by(claims, [](const podresources::DynamicResource& claim) {
    return std::tie(claim.claim_namespace(), claim.claim_name());
  });
}

void sort_pod(podresources::PodResources& pod) {
  sort_cpus_and_memory(pod);
  int device_holders = 0;
  for (podresources::ContainerResources& container : *pod.mutable_containers()) {
    sort_cpus_and_memory(container);
    sort_devices(*container.mutable_devices());
    sort_claims(*container.mutable_dynamic_resources());
    device_holders += container.devices().empty() ? 0 : 1;
  }
  // A client that deals a pod's devices out to its networks goes by the order of the containers,
  // so where several hold devices the order of the pod's spec must stay.
  if (device_holders > 1) return;
  sort_by(*pod.mutable_containers(), [](const podresources::ContainerResources& container) {
    return std::string_view(container.name());
  });
}

template <typename Message>
Holdings cpus_and_memory(const Message& message) {
  Holdings holdings;
  for (const std::int64_t cpu : message.cpu_ids()) {
    if (is_valid_id(cpu)) {
      holdings.cpus.insert(static_cast<int>(cpu));
    } else {
      holdings.impossible_cpus.push_back(cpu);
    }
  }
  for (const podresources::ContainerMemory& entry : message.memory()) {
    MemoryBlock block{.type = entry.memory_type(), .bytes = entry.size()};
    for (const podresources::NUMANode& node : entry.topology().nodes()) {
      if (is_valid_id(node.id())) block.nodes.insert(static_cast<int>(node.id()));
    }
    holdings.memory.push_back(std::move(block));
  }
  return holdings;
}

// A device on several nodes arrives as one entry for each.
std::vector<DeviceRef> to_devices(const RepeatedPtrField<podresources::ContainerDevices>& entries) {
  std::map<std::pair<std::string_view, std::string_view>, std::set<std::int64_t>> nodes;
  for (const podresources::ContainerDevices& entry : entries) {
    for (const std::string& id : entry.device_ids()) {
      auto& known = nodes[{entry.resource_name(), id}];
      for (const podresources::NUMANode& node : entry.topology().nodes()) {
        // Some plugins pass on sysfs's -1 for "no node".
        if (node.id() != -1) known.insert(node.id());
      }
    }
  }
  std::vector<DeviceRef> devices;
  devices.reserve(nodes.size());
  for (const auto& [key, ids] : nodes) {
    devices.push_back({.resource = std::string(key.first),
                       .id = std::string(key.second),
                       .plugin_nodes = {ids.begin(), ids.end()}});
  }
  return devices;
}

// Within one claim and driver, the kubelet gives each device the CDI names of those before it as
// well. Their order is lost, but shows in the lists' lengths. Each list is sorted.
void keep_own_cdi_names(std::span<ClaimedDevice> devices) {
  std::ranges::stable_sort(devices, {}, [](const ClaimedDevice& device) {
    return std::pair(std::string_view(device.driver), device.cdi_names.size());
  });
  for (std::size_t i = devices.size(); i-- > 1;) {
    const ClaimedDevice& previous = devices[i - 1];
    ClaimedDevice& device = devices[i];
    if (device.driver != previous.driver ||
        !std::ranges::includes(device.cdi_names, previous.cdi_names))
      continue;
    std::vector<std::string> own;
    std::ranges::set_difference(device.cdi_names, previous.cdi_names, std::back_inserter(own));
    device.cdi_names = std::move(own);
  }
}

std::vector<ClaimedDevice> to_claims(
    const RepeatedPtrField<podresources::DynamicResource>& claims) {
  std::vector<ClaimedDevice> devices;
  for (const podresources::DynamicResource& claim : claims) {
    const std::size_t first = devices.size();
    for (const podresources::ClaimResource& resource : claim.claim_resources()) {
      ClaimedDevice device{.claim = claim.claim_name(),
                           .driver = resource.driver_name(),
                           .pool = resource.pool_name(),
                           .device = resource.device_name()};
      for (const podresources::CDIDevice& cdi : resource.cdi_devices())
        device.cdi_names.push_back(cdi.name());
      devices.push_back(std::move(device));
    }
    if (claim.claim_resources().empty()) devices.push_back({.claim = claim.claim_name()});
    keep_own_cdi_names(std::span(devices).subspan(first));
  }
  return devices;
}

Pod to_pod(const podresources::PodResources& message) {
  Pod pod{.ref = {.namespace_name = message.namespace_(), .name = message.name()},
          .pod_level = cpus_and_memory(message),
          .wire = message.SerializeAsString()};
  pod.containers.reserve(static_cast<std::size_t>(message.containers_size()));
  for (const podresources::ContainerResources& entry : message.containers()) {
    Container container{.name = entry.name(), .holdings = cpus_and_memory(entry)};
    container.holdings.devices = to_devices(entry.devices());
    container.holdings.claims = to_claims(entry.dynamic_resources());
    pod.containers.push_back(std::move(container));
  }
  return pod;
}

}  // namespace

void sort_reply(podresources::ListPodResourcesResponse& list) {
  for (podresources::PodResources& pod : *list.mutable_pod_resources()) sort_pod(pod);
  sort_by(*list.mutable_pod_resources(), [](const podresources::PodResources& pod) {
    return std::tie(pod.namespace_(), pod.name());
  });
}

void sort_reply(podresources::AllocatableResourcesResponse& allocatable) {
  sort_cpus_and_memory(allocatable);
  sort_devices(*allocatable.mutable_devices());
}

std::optional<rpc::Digest> digest_list(std::string_view reply) {
  using Entry = podresources::ContainerResources;
  using PodEntry = podresources::PodResources;
  static const std::vector<rpc::Unordered> fields = {
      {podresources::ListPodResourcesResponse::kPodResourcesFieldNumber,
       {{.field = PodEntry::kCpuIdsFieldNumber, .packed = true},
        {PodEntry::kContainersFieldNumber,
         {{.field = Entry::kCpuIdsFieldNumber, .packed = true},
          {.field = Entry::kDynamicResourcesFieldNumber}}}}}};
  return rpc::unordered_digest(reply, fields);
}

std::optional<rpc::Digest> digest_allocatable(std::string_view reply) {
  return rpc::unordered_digest(
      reply,
      {{.field = podresources::AllocatableResourcesResponse::kCpuIdsFieldNumber, .packed = true}});
}

KubeletReading to_reading(const podresources::ListPodResourcesResponse& list) {
  KubeletReading reading;
  reading.pods.reserve(static_cast<std::size_t>(list.pod_resources_size()));
  for (const podresources::PodResources& pod : list.pod_resources())
    reading.pods.push_back(to_pod(pod));
  // Unknown fields come last. Asking reflection for them would load all the descriptors.
  std::size_t known_bytes = 0;
  for (const Pod& pod : reading.pods) {
    known_bytes += 1 + CodedOutputStream::VarintSize64(pod.wire.size()) + pod.wire.size();
  }
  if (list.ByteSizeLong() > known_bytes) {
    reading.list_unknown_fields = list.SerializeAsString().substr(known_bytes);
  }
  return reading;
}

Allocatable to_allocatable(const podresources::AllocatableResourcesResponse& reply) {
  Allocatable allocatable{.holdings = cpus_and_memory(reply), .wire = reply.SerializeAsString()};
  allocatable.holdings.devices = to_devices(reply.devices());
  return allocatable;
}

}  // namespace berth
