#include <fmt/format.h>

#include <algorithm>

#include "qrm/phrases.h"
#include "qrm/static/packing.h"
#include "qrm/static/static.h"

namespace berth::qrm {
namespace {

// The CPUs of the pod's init containers that no app or sidecar container has reused yet.
CpuSet reusable_cpus(const Admission& admission) {
  CpuSet reusable;
  for (const Allocation& allocation : admission.state.allocations) {
    if (allocation.owner.pod != admission.pod.ref) continue;
    reusable =
        allocation.role == Role::kInit ? reusable | allocation.cpus : reusable - allocation.cpus;
  }
  return reusable;
}

Need cpu_need(const Machine& machine, const CpuSet& cpus, std::uint64_t wanted) {
  Need need{.resource = std::string(kCpuResource), .amount = wanted};
  for (const int node : Bits{machine.cpu_nodes})
    need.by_node[node] = (cpus & machine.nodes[node].cpus).size();
  return need;
}

// Like the kubelet, this counts the free siblings of allocated CPUs as if they were whole cores.
std::uint64_t count_physical(const Machine& machine, const State& state) {
  return (state.grantable_cpus(machine) - machine.topology->whole_cores(machine.reserved)).size();
}

}  // namespace

MaybeRefusal StaticCpu::propose(const HintRequest& hint_request, Admission& admission,
                                std::vector<Proposal>& proposals) const {
  const std::uint64_t wanted = hint_request.total(
      [&](const ContainerSpec& container) { return guaranteed_cpus(hint_request.pod, container); });
  if (wanted == 0) return std::nullopt;
  const Machine& machine = admission.machine;
  const CpuSet reusable = reusable_cpus(admission);
  const Need need = cpu_need(machine, admission.state.grantable_cpus(machine) | reusable, wanted);
  const Family when_empty{.domain = machine.cpu_nodes,
                          .needs = {cpu_need(machine, machine.cpus, wanted)}};
  Hints hints{.sets = {.domain = machine.cpu_nodes,
                       .required = machine.nodes_of(reusable),
                       .needs = {need}},
              .preferred_size =
                  count(narrowest_set(when_empty, admission.budget).value_or(machine.cpu_nodes))};
  const int nodes_per_socket =
      count(machine.cpu_nodes) / std::max(1, machine.count_sockets(machine.cpu_nodes));
  if (options_.align_by_socket && nodes_per_socket > 0)
    hints.preferred_sockets = (hints.preferred_size + nodes_per_socket - 1) / nodes_per_socket;
  Proposal& proposal = proposals.emplace_back(
      Proposal{.resource = need.resource, .hints = {std::move(hints)}, .needs = {need}});
  if (!reusable.empty())
    proposal.remark = "it must include " + name_nodes(machine.topology->nodes_of(reusable)) +
                      ", where an init container had its CPUs";
  return std::nullopt;
}

MaybeRefusal StaticCpu::check_smt(std::uint64_t wanted, const Admission& admission) const {
  if (!options_.full_pcpus_only) return std::nullopt;
  const Machine& machine = admission.machine;
  const std::string asked = amount_phrase(machine, kCpuResource, wanted);
  if (wanted % machine.threads_per_core() != 0)
    return Refusal(
        kSmtError,
        fmt::format(
            "needs {}, and full-pcpus-only takes only multiples of {}, the threads of a core",
            asked, machine.threads_per_core()));
  const std::uint64_t physical = count_physical(machine, admission.state);
  if (wanted <= physical) return std::nullopt;
  return Refusal(kSmtError, fmt::format("needs {}, and full-pcpus-only counts {} free, leaving out "
                                        "init containers' CPUs and the siblings of reserved ones",
                                        asked, physical));
}

CpuSet StaticCpu::take(const CpuSet& available, int wanted, Admission& admission) const {
  if (!options_.across_numa) return pack_cpus(admission.machine, available, wanted, options_);
  return spread_cpus(admission.machine, available, wanted, options_, admission.budget);
}

MaybeRefusal StaticCpu::allocate(const ContainerSpec& container, const Affinities& affinities,
                                 Admission& admission, Allocation& allocation) const {
  const std::uint64_t wanted = guaranteed_cpus(admission.pod, container);
  if (wanted == 0) return std::nullopt;
  if (MaybeRefusal refusal = check_smt(wanted, admission)) return refusal;
  const Machine& machine = admission.machine;
  const CpuSet available = admission.state.grantable_cpus(machine) | reusable_cpus(admission);
  if (wanted > static_cast<std::uint64_t>(available.size()))
    return Refusal(
        kAllocationError,
        total_shortage_phrase(machine, {cpu_need(machine, available, wanted)}, machine.all_nodes));

  CpuSet hinted = machine.cpus_of(affinities.of(kCpuResource).nodes);
  if (options_.align_by_socket) {
    for (const Socket& socket : machine.topology->sockets) {
      if (socket.cpus.intersects(hinted)) hinted |= socket.cpus;
    }
  }
  hinted &= available;
  allocation.cpu_class = CpuClass::kDedicated;
  allocation.cpus = take(hinted, std::min(hinted.size(), static_cast<int>(wanted)), admission);
  allocation.cpus |= take(available - allocation.cpus,
                          static_cast<int>(wanted) - allocation.cpus.size(), admission);
  return std::nullopt;
}

std::uint64_t StaticCpu::room(const Machine& machine, const State& state, int position) const {
  const std::uint64_t free = (state.grantable_cpus(machine) & machine.nodes[position].cpus).size();
  if (!options_.full_pcpus_only) return free;
  const std::uint64_t most = std::min(free, count_physical(machine, state));
  return most - (most % machine.threads_per_core());
}

}  // namespace berth::qrm
