#include "agent/allocate/allocation_details.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "qrm/phrases.h"

namespace berth::allocate {
namespace {

// What the container would get with the machine to itself. A plugin cannot be asked for that.
qrm::Decision decide_alone(const qrm::Engine& engine, const PodSpec& pod,
                           const qrm::Treatment& treatment) {
  if (treatment.external.empty()) {
    qrm::State empty;
    return engine.plan(pod, empty);
  }
  Allocation allocation = engine.fall_back(pod, pod.containers[0]);
  allocation.plugins = treatment.external;
  allocation.cpu_class = CpuClass::kDedicated;
  allocation.pool.clear();
  const auto cpus =
      std::min<std::uint64_t>(pod.containers[0].request(kCpuResource).rounded_up(), kMaxId);
  allocation.cpus = CpuSet::range(1, static_cast<int>(cpus));
  return {.admitted = true, .allocations = {std::move(allocation)}};
}

qrm::Treatment treatment_of(const qrm::Engine& engine, const PodSpec& pod) {
  return qrm::apply_rules(engine.section().rules, pod, pod.containers[0]).treatment;
}

void book_on(const qrm::Machine& machine, const qrm::State& state, const ContainerSpec& container,
             Allocation& allocation) {
  for (const auto& [type, limit] : container.limits) {
    if (is_memory_resource(type))
      state.find_memory(machine, allocation.mems, type, limit.rounded_up(), allocation.memory);
  }
}

std::string variable_part(std::string name) {
  for (char& c : name)
    c = c == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return name;
}

}  // namespace

std::optional<Allocation> recover_allocation(const qrm::Engine& engine, const qrm::State& state,
                                             const ContainerRequest& request) {
  const qrm::Machine& machine = engine.machine();
  const CpuSet free = machine.cpus - machine.reserved - state.held_cpus();
  // The runtime's own copy still has the pin if another writer has widened the cgroup.
  const Pin& pin =
      request.actual && (request.runtime.stored.cpus.empty() || free.includes(request.actual->cpus))
          ? *request.actual
          : request.runtime.stored;
  if (pin.cpus.empty() || !free.includes(pin.cpus)) return std::nullopt;
  const qrm::Treatment treatment = treatment_of(engine, request.pod);
  const qrm::Decision alone = decide_alone(engine, request.pod, treatment);
  if (!alone.admitted || alone.allocations[0].cpus.empty()) return std::nullopt;
  Allocation allocation = alone.allocations[0];
  const std::uint64_t wanted = request.container().request(kCpuResource).rounded_up();
  const auto has = static_cast<std::uint64_t>(pin.cpus.size());
  if (has != wanted && (has < wanted || !treatment.whole_nodes)) return std::nullopt;

  allocation.cpus = pin.cpus;
  allocation.idle = allocation.idle.empty()
                        ? CpuSet()
                        : (machine.topology->whole_cores(pin.cpus) - pin.cpus) & free;
  allocation.groups.clear();
  allocation.memory.clear();
  const bool narrowed = !pin.mems.includes(machine.ids_of(machine.cpu_nodes)) ||
                        pin.mems == request.runtime.stored.mems;
  allocation.mems = narrowed && request.container().memory_unknown.empty()
                        ? pin.mems - request.gpu_mems
                        : NodeSet();
  book_on(machine, state, request.container(), allocation);
  allocation.explanation =
      qrm::allocation_phrase(machine, allocation) + " (it was found there, and not in the ledger)";
  return allocation;
}

std::string how_it_is_outdated(const qrm::Engine& engine, const PodSpec& pod,
                               const Allocation& allocation) {
  const qrm::Machine& machine = engine.machine();
  if (allocation.cpus.intersects(machine.reserved))
    return "It holds " + name_cpus(allocation.cpus & machine.reserved) + ", now reserved.";
  const qrm::Treatment treatment = treatment_of(engine, pod);
  if (treatment.external != allocation.plugins)
    return "Its rule now names other external policies than those that placed it.";
  if (!treatment.external.empty()) return "";
  const qrm::Decision alone = decide_alone(engine, pod, treatment);
  if (!alone.admitted) return "The policy would now refuse it. " + alone.explanation;
  const Allocation& wanted = alone.allocations[0];
  const auto describe = [](const Allocation& one) {
    if (!one.cpus.empty()) return count_of(one.cpus.size(), "CPU") + " of its own";
    return one.pool.empty() ? std::string("the shared pool") : "pool " + one.pool;
  };
  const bool whole = treatment.whole_nodes && !allocation.cpus.empty() &&
                     machine.cpus_of(machine.nodes_of(allocation.cpus)) - machine.reserved ==
                         allocation.held_cpus();
  if (!whole && describe(wanted) != describe(allocation))
    return fmt::format("It has {}, and would now get {}.", describe(allocation), describe(wanted));
  const qrm::Mask nodes = machine.nodes_of(allocation.cpus);
  const bool too_wide = treatment.align == qrm::Align::kSocket
                            ? machine.count_sockets(nodes) > 1
                            : treatment.align != qrm::Align::kNone && qrm::count(nodes) > 1;
  if (too_wide && treatment.groups.empty())
    return fmt::format("It spans {}, and its rule now says align: {}.",
                       name_nodes(machine.ids_of(nodes)), name_of(treatment.align));
  return "";
}

CpuSet choose_fixed_cpus(const qrm::Machine& machine, const qrm::State& state, const CpuSet& pool,
                         const CpuSet& promised, const ContainerSpec& container,
                         const Allocation& allocation) {
  NodeSet beside;
  std::uint64_t wanted = std::max<std::uint64_t>(1, container.request(kCpuResource).rounded_up());
  for (const auto& [resource, ids] : container.given_devices) {
    const qrm::Machine::Resource& offered = machine.resource(resource);
    if (offered.kind == DeviceKind::kGpu)
      wanted = std::max(wanted, machine.cpus.size() * ids.size() / offered.units.size());
  }
  if (container.limits.contains(kCpuResource))
    wanted = std::max<std::uint64_t>(1, container.limits.find(kCpuResource)->second.rounded_up());
  for (const AllocatedDevice& device : allocation.devices) beside |= device.ref.nodes;
  const qrm::Mask near = machine.mask_of(machine.topology->home_nodes(beside));

  const CpuSet unheld = machine.cpus - state.held_cpus() - promised;
  const CpuSet lost_anyway = state.withheld | machine.reserved;
  std::vector<const qrm::Machine::Core*> cores;
  cores.reserve(machine.cores.size());
  for (const qrm::Machine::Core& core : machine.cores) cores.push_back(&core);
  // One without devices, such as a GPU's exporter, joins others of its kind. A worker gets its own.
  std::ranges::sort(cores, {}, [&](const qrm::Machine::Core* core) {
    return std::tuple(near != 0 && !qrm::has(near, core->node), !core->cpus.intersects(pool),
                      core->cpus.intersects(lost_anyway) != allocation.devices.empty(),
                      -core->cpus.first());
  });
  CpuSet cpus;
  for (const qrm::Machine::Core* core : cores) {
    const bool allowed = core->cpus.intersects(pool) || !core->cpus.intersects(machine.reserved);
    if (allowed && static_cast<std::uint64_t>(cpus.size()) < wanted) cpus |= core->cpus & unheld;
  }
  return cpus.empty() ? pool : cpus;
}

void widen_memory_nodes(const qrm::Machine& machine, Allocation& allocation) {
  for (const int node : qrm::Bits{machine.cpu_nodes}) {
    if (machine.allocatable(node, std::string(kMemoryResource)) > 0)
      allocation.mems.insert(machine.nodes[node].id);
  }
}

Labels environment_of(const qrm::Machine& machine, const Allocation& allocation) {
  Labels variables = allocation.environment;
  if (allocation.cpus.empty()) return variables;
  variables["BERTH_CPUS"] = allocation.cpus.str();
  if (!allocation.mems.empty()) variables["BERTH_MEMS"] = allocation.mems.str();
  for (const auto& [name, cpus] : allocation.groups)
    variables["BERTH_GROUP_" + variable_part(name) + "_CPUS"] = cpus.str();
  const auto append = [&](const std::string& name, char separator, const std::string& item) {
    // The kernel refuses to run a program with a variable of 128 KiB.
    constexpr std::size_t kLongest = 16384;
    std::string& value = variables[name];
    if (value.size() < kLongest)
      value += (value.empty() ? "" : std::string(1, separator)) + printable(item);
  };
  for (const AllocatedDevice& device : allocation.devices) {
    const CpuSet own = allocation.groups.contains(device.group) ? allocation.groups.at(device.group)
                                                                : allocation.cpus;
    append(
        "BERTH_DEVICE_CPUS", ';',
        device.ref.id + '=' +
            (own & machine.cpus_of(machine.mask_of(machine.topology->home_nodes(device.ref.nodes))))
                .str());
    if (!device.group.empty())
      append("BERTH_GROUP_" + variable_part(device.group) + "_DEVICES", ',', device.ref.id);
  }
  return variables;
}

}  // namespace berth::allocate
