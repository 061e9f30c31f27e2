#include "agent/serve/node_message.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "agent/reconcile/view_change.h"
#include "agent/serve/container_usage.h"
#include "base/text.h"
#include "model/dra_drivers.h"
#include "protos/finding_message.h"
#include "protos/gpu_details.h"
#include "protos/noise_messages.h"
#include "protos/pod_request.h"

namespace berth {
namespace {

template <typename Range, typename Field>
void copy_to(const Range& values, Field* field) {
  for (const auto& value : values) *field->Add() = value;
}

template <typename Range, typename Field>
void copy_as_text(const Range& sets, Field* field) {
  for (const auto& set : sets) *field->Add() = set.str();
}

void add_node(const Topology& topology, const NumaNode& node, v1::NumaNode& message) {
  message.set_id(node.id);
  message.set_cpus(node.cpus.str());
  copy_to(topology.sockets_of(node.nearby_cpus), message.mutable_sockets());
  for (const auto& [resource, bytes] : node.memory) {
    if (resource == kMemoryResource) {
      message.set_memory_bytes(bytes);
    } else {
      v1::Hugepages& pool = *message.add_hugepages();
      pool.set_resource(resource);
      pool.set_bytes(bytes);
    }
  }
  if (node.distances.size() != topology.nodes.size()) return;
  for (const auto& [other, distance] : node.distances) message.add_distances(distance);
}

void add_topology(const NodeView& view, v1::Topology& message) {
  const Topology& topology = *view.topology;
  for (const Socket& socket : topology.sockets) {
    v1::Socket& entry = *message.add_sockets();
    entry.set_id(socket.id);
    entry.set_cpus(socket.cpus.str());
  }
  for (const NumaNode& node : topology.nodes) add_node(topology, node, *message.add_numa_nodes());
  copy_as_text(topology.l3_groups, message.mutable_l3_groups());
  copy_as_text(topology.cores, message.mutable_cores());
  message.set_online_cpus(topology.online.str());
  message.set_offline_cpus(topology.offline.str());
  if (topology.isolated) message.set_isolated_cpus(topology.isolated->str());

  std::set<std::string_view> offered;
  for (const auto* offers : {&view.allocatable_devices, &view.dra_devices}) {
    for (const DeviceRef& device : *offers) offered.insert(device.pci_address);
  }
  for (const Device& device : topology.devices) {
    if (device.kind != DeviceKind::kOther || offered.contains(device.pci_address)) {
      *message.add_devices() = to_message(device);
    }
  }
}

void add_kubelet(const KubeletView& kubelet, v1::Kubelet& message) {
  const KubeletSettings& settings = kubelet.settings;
  message.set_known(kubelet.known);
  message.set_settling(kubelet.settling);
  if (settings.version) message.set_version(*settings.version);
  message.set_flags_unseen(settings.flags_unseen);
  if (kubelet.kubepods_cpus) message.set_kubepods_cpus(kubelet.kubepods_cpus->str());
  if (settings.cpu_policy) message.set_cpu_policy(*settings.cpu_policy);
  if (settings.memory_policy) message.set_memory_policy(*settings.memory_policy);
  if (settings.topology_policy) message.set_topology_policy(*settings.topology_policy);
  if (settings.topology_scope) message.set_topology_scope(*settings.topology_scope);
  if (const auto& options = settings.cpu_options)
    message.mutable_cpu_options()->insert(options->begin(), options->end());
  if (const auto& options = settings.topology_options)
    message.mutable_topology_options()->insert(options->begin(), options->end());
  if (settings.reserved_cpus) message.set_reserved_cpus(settings.reserved_cpus->str());
  if (kubelet.shared_cpus) message.set_shared_cpus(kubelet.shared_cpus->str());
  message.set_unlisted_cpus(kubelet.unlisted_cpus.str());
  copy_as_text(kubelet.memory_groups, message.mutable_memory_groups());
}

void add_enforcement(const EnforcementView& enforcement, v1::Enforcement& message) {
  message.set_mode(std::string(name_of(enforcement.mode)));
  message.set_policy(enforcement.policy);
  message.set_channel(enforcement.channel);
  for (const auto& [name, cpus] : enforcement.pools)
    (*message.mutable_pools())[pool_title(name)] = cpus.str();
  message.set_withheld_cpus(enforcement.withheld.str());
  message.set_shadow(enforcement.is_shadow);
}

void add_decision(const Placement& placed, v1::Decision& message) {
  const Allocation& decision = placed.allocation;
  message.set_class_(std::string(name_of(decision.cpu_class)));
  message.set_pool(decision.pool);
  message.set_cpus(decision.cpus.str());
  message.set_idle_cpus(decision.idle.str());
  copy_to(decision.mems, message.mutable_memory_nodes());
  message.set_explanation(printable(explanation_of(placed)));
}

void add_resource(const NumaResource& row, v1::NumaResource& message) {
  if (row.node) message.set_numa_node(*row.node);
  message.set_resource(row.resource);
  if (row.capacity) message.set_capacity(*row.capacity);
  if (row.allocatable) message.set_allocatable(*row.allocatable);
  if (row.assigned) message.set_assigned(*row.assigned);
}

void add_memory(const MemoryBlock& block, v1::Memory& message) {
  message.set_resource(block.type);
  message.set_bytes(block.bytes);
  copy_to(block.nodes, message.mutable_numa_nodes());
}

void add_device(const NodeView& view, const DeviceRef& device, v1::PluginDevice& message) {
  message.set_resource(device.resource);
  message.set_id(device.id);
  if (device.claim) message.set_claim(*device.claim);
  message.set_uncertain(device.is_uncertain);
  message.set_no_hardware(!may_be_pci_device(device));
  message.mutable_attributes()->insert(device.attributes.begin(), device.attributes.end());
  message.mutable_amounts()->insert(device.amounts.begin(), device.amounts.end());
  copy_to(device.nodes, message.mutable_numa_nodes());
  copy_to(device.plugin_nodes, message.mutable_plugin_numa_nodes());
  if (const Device* hardware = view.hardware_of(device)) {
    message.set_resolved(true);
    message.set_kind(std::string(name_of(hardware->kind)));
    message.set_pci_address(hardware->pci_address);
    message.set_uuid(hardware->gpu.uuid);
  }
}

void add_container(const NodeView& view, const ContainerView& container, v1::Container& message) {
  message.set_name(container.name);
  if (!container.id.empty()) message.set_id(container.id);
  message.set_state(std::string(name_of(container.state)));
  message.set_listed(container.listed);
  if (!container.cpu_claim.empty())
    message.set_origin("dra");
  else if (container.holds_anything() || !container.admin_devices.empty())
    message.set_origin(container.placed_by_berth ? "berth" : "kubelet");
  message.set_leftover_pin(container.pin_is_leftover);
  if (container.placement) add_decision(*container.placement, *message.mutable_decision());
  message.set_cpus(container.cpus.str());
  copy_to(view.topology->nodes_of(container.cpus), message.mutable_numa_nodes());
  for (const MemoryBlock& block : container.memory) add_memory(block, *message.add_memory());
  for (const DeviceRef& device : container.devices)
    add_device(view, device, *message.add_devices());
  for (const DeviceRef& device : container.admin_devices) {
    v1::PluginDevice& entry = *message.add_devices();
    add_device(view, device, entry);
    entry.set_admin_access(true);
  }
  if (container.alignment) message.set_alignment(std::string(name_of(*container.alignment)));
  if (!container.cgroup.path.empty()) message.set_cgroup(printable(container.cgroup.path));
  if (container.cgroup.cpus) message.set_effective_cpus(container.cgroup.cpus->str());
  if (container.cgroup.mems) message.set_effective_mems(container.cgroup.mems->str());
  if (container.role) message.set_role(std::string(name_of(*container.role)));
  store_resources(container.requests, *message.mutable_requests());
}

void add_usage(const ContainerUsage& entry, v1::ContainerUsage& message) {
  message.set_namespace_(entry.pod->ref.namespace_name);
  message.set_pod(entry.pod->ref.name);
  message.set_container(entry.container->name);
  for (const auto& [resource, by_node] : entry.resident) {
    for (const auto& [node, bytes] : by_node) {
      v1::Memory& memory = *message.add_resident();
      memory.set_resource(resource);
      memory.set_bytes(bytes);
      memory.add_numa_nodes(node);
    }
  }
  if (entry.far_from_devices) message.set_far_from_devices_ratio(*entry.far_from_devices);
  if (const auto& throttling = entry.usage->throttling) {
    message.set_cpu_periods(throttling->periods);
    message.set_cpu_throttled_periods(throttling->throttled_periods);
    message.set_cpu_throttled_seconds(throttling->throttled_seconds);
  }
  if (const auto& pressure = entry.usage->pressure) {
    message.set_cpu_pressure_ratio(pressure->recent_ratio);
    message.set_cpu_pressure_seconds(pressure->total_seconds);
  }
}

}  // namespace

v1::Device to_message(const Device& device) {
  v1::Device message;
  message.set_kind(std::string(name_of(device.kind)));
  message.set_pci_address(device.pci_address);
  copy_to(device.nodes, message.mutable_numa_nodes());
  message.set_vendor(vendor_name(device.vendor_id));
  message.set_product(device.product);
  message.set_pci_id(fmt::format("{:04x}:{:04x}", device.vendor_id, device.product_id));
  copy_to(device.names, message.mutable_names());
  copy_to(device.pcie_path, message.mutable_pcie_path());
  message.set_rdma(device.rdma);
  if (device.kind == DeviceKind::kGpu) *message.mutable_gpu() = to_message(device.gpu);
  return message;
}

v1::Pod to_message(const NodeView& view, const PodView& pod) {
  v1::Pod message;
  message.set_namespace_(pod.ref.namespace_name);
  message.set_name(pod.ref.name);
  if (!pod.ref.uid.empty()) message.set_uid(pod.ref.uid);
  if (!pod.qos_class.empty()) message.set_qos_class(pod.qos_class);
  message.set_state(std::string(state_name(pod)));
  message.set_listed(pod.listed);
  message.set_cpus(pod.pod_level.cpus.str());
  for (const MemoryBlock& block : pod.pod_level.memory) add_memory(block, *message.add_memory());
  message.set_init_cpus(pod.init_cpus.str());
  for (const ContainerView& container : pod.containers)
    add_container(view, container, *message.add_containers());
  message.mutable_labels()->insert(pod.labels.begin(), pod.labels.end());
  message.mutable_annotations()->insert(pod.annotations.begin(), pod.annotations.end());
  message.set_deleting(pod.deleting);
  if (pod.mark != 0) message.set_mark(std::string(1, pod.mark));
  store_resources(pod.pod_requests, *message.mutable_requests());
  return message;
}

v1::UnknownCheck to_message(const UnknownCheck& check) {
  v1::UnknownCheck message;
  message.set_kind(std::string(check.kind));
  message.set_source(std::string(check.missing));
  message.set_inapplicable(check.is_inapplicable);
  return message;
}

v1::Node to_message(const NodeView& view) {
  v1::Node node;
  node.set_name(view.topology->host_name);
  node.set_revision(view.revision);
  add_topology(view, *node.mutable_topology());
  add_kubelet(view.kubelet, *node.mutable_kubelet());
  add_enforcement(view.enforcement, *node.mutable_enforcement());
  for (const NumaResource& row : view.resources) add_resource(row, *node.add_resources());
  for (const PodView& pod : view.pods) *node.add_pods() = to_message(view, pod);
  for (const DeviceRef& device : view.allocatable_devices)
    add_device(view, device, *node.add_allocatable_devices());
  for (const DeviceRef& device : view.dra_devices)
    add_device(view, device, *node.add_dra_devices());
  for (const Finding& finding : view.findings) *node.add_findings() = to_message(finding);
  for (const Finding& finding : view.preview_findings)
    *node.add_preview_findings() = to_message(finding);
  for (const UnknownCheck& check : view.unknown_checks)
    *node.add_unknown_checks() = to_message(check);
  for (const Silence& silence : view.silences) {
    v1::Silence& entry = *node.add_silences();
    entry.set_kind(silence.kind);
    entry.set_reason(silence.reason);
    if (silence.until) entry.set_until(format_time(*silence.until));
  }
  return node;
}

v1::Node to_message(const NodeState& state, TimePoint now) {
  v1::Node node = to_message(*state.view);
  node.set_ready(state.ready);
  for (const SourceState& source : state.sources) {
    v1::Source& entry = *node.add_sources();
    entry.set_name(std::string(name_of(source.source)));
    entry.set_up(source.up);
    if (source.last_good) entry.set_age_seconds(to_seconds(now - *source.last_good));
    entry.set_error(source.error);
  }
  for (const auto& [id, bytes] : state.free_memory) {
    v1::FreeMemory& entry = *node.add_free_memory();
    entry.set_numa_node(id);
    entry.set_bytes(bytes);
  }
  for (const ContainerUsage& entry : container_usage(state)) add_usage(entry, *node.add_usage());
  if (state.readings.noise) *node.mutable_noise() = to_message(*state.readings.noise);
  return node;
}

std::optional<v1::Change> change_between(const NodeView& before, const NodeView& after) {
  if (before.topology != after.topology ||
      before.allocatable_devices != after.allocatable_devices ||
      before.dra_devices != after.dra_devices || before.unknown_checks != after.unknown_checks ||
      before.silences != after.silences) {
    return std::nullopt;
  }
  v1::Change change;
  for_each_changed_name(before, after, [&](auto was, auto is) {
    const bool updated = was.size() == 1 && is.size() == 1 && (was[0]).ref.may_be((is[0]).ref);
    for (const PodView& pod : was.first(updated ? 0 : was.size()))
      *change.add_removed_pods() = to_message(before, pod);
    for (const PodView& pod : is) *change.add_pods() = to_message(after, pod);
  });
  for (const Finding& finding : findings_without(before.findings, after.findings))
    *change.add_cleared() = to_message(finding);
  for (const Finding& finding : findings_without(after.findings, before.findings))
    *change.add_raised() = to_message(finding);
  for (const Finding& finding : after.preview_findings)
    *change.add_preview_findings() = to_message(finding);
  add_kubelet(after.kubelet, *change.mutable_kubelet());
  add_enforcement(after.enforcement, *change.mutable_enforcement());
  for (const NumaResource& row : after.resources) add_resource(row, *change.add_resources());
  return change;
}

}  // namespace berth
