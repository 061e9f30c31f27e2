#include "providers/ledger/ledger.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "base/os/files.h"
#include "base/status.h"

namespace berth {
namespace {

constexpr std::size_t kMostLedgerBytes = 128 * kMiB;

template <typename Entry>
void store_container(const ContainerRef& container, Entry& entry) {
  entry.set_pod_uid(container.pod.uid);
  entry.set_namespace_(container.pod.namespace_name);
  entry.set_pod(container.pod.name);
  entry.set_container(container.name);
  entry.set_container_id(container.id);
}

template <typename Entry>
ContainerRef container_of(const Entry& entry) {
  return {
      .pod = {.namespace_name = entry.namespace_(), .name = entry.pod(), .uid = entry.pod_uid()},
      .name = entry.container(),
      .id = entry.container_id()};
}

void fill_entry(const Placement& placement, ledger::Entry& entry) {
  const Allocation& allocation = placement.allocation;
  store_container(allocation.owner, entry);
  entry.set_sandbox_id(placement.sandbox_id);
  entry.set_cgroup(printable(placement.cgroup));
  entry.set_class_(std::string(name_of(allocation.cpu_class)));
  entry.set_pool(allocation.pool);
  for (const auto& [resource, amount] : allocation.requests)
    (*entry.mutable_requests())[resource] = amount.str();
  entry.set_cpus(allocation.cpus.str());
  entry.set_idle_cpus(allocation.idle.str());
  for (const auto& [name, cpus] : allocation.groups) (*entry.mutable_groups())[name] = cpus.str();
  // A version that does not know gpu_mems then keeps those nodes in the pin all the same.
  const NodeSet gpu_mems =
      allocation.mems.empty() ? NodeSet() : placement.gpu_mems - allocation.mems;
  entry.set_mems((allocation.mems | gpu_mems).str());
  entry.set_gpu_mems(gpu_mems.str());
  for (const MemoryBlock& block : allocation.memory) {
    ledger::Memory& memory = *entry.add_memory();
    memory.set_type(block.type);
    memory.set_bytes(block.bytes);
    memory.set_nodes(block.nodes.str());
  }
  for (const AllocatedDevice& allocated : allocation.devices) {
    ledger::Device& device = *entry.add_devices();
    device.set_resource(allocated.ref.resource);
    device.set_id(allocated.ref.id);
    device.set_nodes(allocated.ref.nodes.str());
    device.set_group(allocated.group);
    device.set_megabits(allocated.megabits);
  }
  for (const std::string& plugin : allocation.plugins) entry.add_plugins(plugin);
  entry.mutable_environment()->insert(allocation.environment.begin(), allocation.environment.end());
  entry.set_explanation(printable(allocation.explanation));
  entry.set_lifted_quota(placement.original_quota);
  entry.set_frozen(placement.has_gpu_hook);
  entry.set_fixed_cpus(placement.fixed_cpus.str());
  entry.set_failure(printable(placement.failure));
  entry.set_caveat(printable(placement.caveat));
}

absl::StatusOr<Allocation> to_allocation(const ledger::Entry& entry) {
  const auto* cpu_class = std::ranges::find(kCpuClassNames, entry.class_());
  if (cpu_class == kCpuClassNames.end()) return absl::InvalidArgumentError("an unknown class");
  Allocation allocation{.owner = container_of(entry),
                        .cpu_class = static_cast<CpuClass>(cpu_class - kCpuClassNames.begin()),
                        .pool = entry.pool(),
                        .plugins = {entry.plugins().begin(), entry.plugins().end()},
                        .environment = {entry.environment().begin(), entry.environment().end()},
                        .explanation = entry.explanation()};
  for (const auto& [resource, text] : entry.requests()) {
    ASSIGN_OR_RETURN(allocation.requests[resource], Quantity::parse(text));
  }
  for (const auto& [name, text] : entry.groups()) {
    ASSIGN_OR_RETURN(allocation.groups[name], CpuSet::parse(text));
  }
  ASSIGN_OR_RETURN(allocation.cpus, CpuSet::parse(entry.cpus()));
  ASSIGN_OR_RETURN(allocation.idle, CpuSet::parse(entry.idle_cpus()));
  ASSIGN_OR_RETURN(allocation.mems, NodeSet::parse(entry.mems()));
  for (const ledger::Memory& memory : entry.memory()) {
    ASSIGN_OR_RETURN(NodeSet nodes, NodeSet::parse(memory.nodes()));
    allocation.memory.push_back(
        {.type = memory.type(), .bytes = memory.bytes(), .nodes = std::move(nodes)});
  }
  for (const ledger::Device& device : entry.devices()) {
    ASSIGN_OR_RETURN(NodeSet nodes, NodeSet::parse(device.nodes()));
    allocation.devices.push_back(
        {.ref = {.resource = device.resource(), .id = device.id(), .nodes = std::move(nodes)},
         .group = device.group(),
         .megabits = device.megabits()});
  }
  return allocation;
}

absl::StatusOr<Placement> to_placement(const ledger::Entry& entry) {
  Placement placement{.sandbox_id = entry.sandbox_id(),
                      .cgroup = entry.cgroup(),
                      .original_quota = entry.lifted_quota(),
                      .has_gpu_hook = entry.frozen(),
                      .failure = entry.failure(),
                      .caveat = entry.caveat()};
  ASSIGN_OR_RETURN(placement.allocation, to_allocation(entry));
  ASSIGN_OR_RETURN(placement.fixed_cpus, CpuSet::parse(entry.fixed_cpus()));
  ASSIGN_OR_RETURN(placement.gpu_mems, NodeSet::parse(entry.gpu_mems()));
  placement.allocation.mems -= placement.gpu_mems;
  return placement;
}

std::string header_of(std::string_view body) {
  return fmt::format("berth-ledger {} {:016x}\n", kLedgerFormat,
                     XXH3_64bits(body.data(), body.size()));
}

}  // namespace

ledger::Ledger to_message(const PlacementReading& reading) {
  ledger::Ledger message;
  message.set_policy(reading.policy);
  for (const Placement& placement : reading.placements)
    fill_entry(placement, *message.add_entries());
  for (const Placement& placement : reading.leftovers)
    fill_entry(placement, *message.add_leftovers());
  for (const std::string& uid : reading.released_pods) message.add_released_pods(uid);
  for (const ForeignCpuset& foreign : reading.foreign_cpusets) {
    ledger::ForeignCpuset& entry = *message.add_foreign_cpusets();
    store_container(foreign.container, entry);
    entry.set_cpus(foreign.cpus.str());
    entry.set_set_after_berth(foreign.is_set_after_berth);
  }
  return message;
}

absl::StatusOr<PlacementReading> to_reading(const ledger::Ledger& message) {
  PlacementReading reading{
      .mode = message.leftovers().empty() ? Mode::kEnforce : Mode::kObserve,
      .policy = message.policy(),
      .released_pods = {message.released_pods().begin(), message.released_pods().end()}};
  for (const ledger::Entry& entry : message.entries()) {
    ASSIGN_OR_RETURN(reading.placements.emplace_back(), to_placement(entry));
  }
  for (const ledger::Entry& entry : message.leftovers()) {
    ASSIGN_OR_RETURN(reading.leftovers.emplace_back(), to_placement(entry));
  }
  for (const ledger::ForeignCpuset& entry : message.foreign_cpusets()) {
    ASSIGN_OR_RETURN(CpuSet cpus, CpuSet::parse(entry.cpus()));
    reading.foreign_cpusets.push_back({.container = container_of(entry),
                                       .cpus = std::move(cpus),
                                       .is_set_after_berth = entry.set_after_berth()});
  }
  return reading;
}

absl::StatusOr<PlacementReading> read_ledger(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string content, read_file(path, kMostLedgerBytes + kKiB));
  const std::string_view header = std::string_view(content).substr(0, content.find('\n') + 1);
  const std::string_view body = std::string_view(content).substr(header.size());
  const std::vector<std::string_view> fields = words(header);
  if (fields.size() == 3 && fields[0] == "berth-ledger" &&
      parse_number<int>(fields[1]) > kLedgerFormat)
    return absl::DataLossError(fmt::format("{}: is format {}, and this Berth reads up to {}", path,
                                           fields[1], kLedgerFormat));
  ledger::Ledger message;
  if (header != header_of(body) ||
      !message.ParseFromArray(body.data(), static_cast<int>(body.size())))
    return absl::DataLossError(path + ": is damaged: its checksum does not match");
  auto reading = to_reading(message);
  RETURN_IF_ERROR(with_context(reading.status(), path));
  return reading;
}

absl::StatusOr<std::string> serialise_ledger(const PlacementReading& reading) {
  const std::string body = to_message(reading).SerializeAsString();
  if (body.size() > kMostLedgerBytes)
    return absl::OutOfRangeError("the ledger would be larger than " +
                                 format_bytes(kMostLedgerBytes));
  return header_of(body) + body;
}

}  // namespace berth
