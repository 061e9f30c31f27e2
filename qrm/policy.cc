#include "qrm/policy.h"

#include <algorithm>
#include <set>

#include "qrm/closest/closest.h"
#include "qrm/pools/pools.h"
#include "qrm/static/static.h"

namespace berth::qrm {
namespace {

PolicyKind with_common_options(PolicyKind kind) {
  kind.options.insert(
      kind.options.begin(),
      {
          {"reserved_cpus", Option::Type::kCpus, "",
           "CPUs that no container gets for itself, on top of the kubelet's. With neither, the "
           "first core"},
          {"reserved_memory", Option::Type::kQuantity, "0",
           "Memory of each NUMA node that is not given out, on top of what the kubelet reserves"},
      });
  return kind;
}

}  // namespace

const std::vector<PolicyKind>& all_policies() {
  static const std::vector<PolicyKind> kinds = {
      with_common_options(static_policy()),
      with_common_options(closest_policy()),
      with_common_options(pools_policy()),
  };
  return kinds;
}

const PolicyKind* find_policy(std::string_view name) {
  const auto found = std::ranges::find(all_policies(), name, &PolicyKind::name);
  return found == all_policies().end() ? nullptr : &*found;
}

std::uint64_t guaranteed_cpus(const PodSpec& pod, const ContainerSpec& container) {
  const Quantity request = container.request(kCpuResource);
  const bool exclusive =
      request.is_whole() && !pod.has_pod_resources && pod.qos() == QosClass::kGuaranteed;
  return exclusive ? request.rounded_up() : 0;
}

Units given_units(const Machine& machine, const ContainerSpec* container,
                  std::string_view resource) {
  Units units;
  if (container == nullptr) return units;
  const auto given = container->given_devices.find(resource);
  if (given == container->given_devices.end()) return units;
  for (const Machine::Unit& unit : machine.resource(resource).units) {
    if (given->second.contains(unit.device.id)) units.push_back(&unit);
  }
  return units;
}

Units reusable_units(const Admission& admission, const std::string& resource) {
  std::set<std::string_view> ids;
  for (const Allocation& allocation : admission.state.allocations) {
    if (allocation.owner.pod != admission.pod.ref) continue;
    for (const AllocatedDevice& device : allocation.devices) {
      if (device.ref.resource != resource) continue;
      if (allocation.role == Role::kInit)
        ids.insert(device.ref.id);
      else
        ids.erase(device.ref.id);
    }
  }
  Units units;
  for (const Machine::Unit& unit : admission.machine.resource(resource).units) {
    if (ids.contains(unit.device.id)) units.push_back(&unit);
  }
  return units;
}

CpuSet shared_pool(const Machine& machine, const State& state, bool strict) {
  const CpuSet pool = machine.topology->online - state.held_cpus();
  if (strict && !machine.reserved.includes(pool)) return pool - machine.reserved;
  // The pool is empty only if its CPUs went offline after the others were allocated.
  return pool.empty() ? machine.topology->online : pool;
}

}  // namespace berth::qrm
