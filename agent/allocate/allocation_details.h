#pragma once

// What can be worked out about one container's allocation.

#include <optional>
#include <string>

#include "agent/allocate/container_request.h"
#include "qrm/engine.h"

namespace berth::allocate {

// The allocation that a container's cpuset shows it to have had, if that is what its rule would
// give and nobody else holds it. So a lost ledger moves nothing.
std::optional<Allocation> recover_allocation(const qrm::Engine& engine, const qrm::State& state,
                                             const ContainerRequest& request);

// How an allocation differs from what the policy would give now. Empty if it does not.
std::string how_it_is_outdated(const qrm::Engine& engine, const PodSpec& pod,
                               const Allocation& allocation);

// Shared CPUs for a container that can never be moved: as many as its CPU limit, or without one,
// as its request or its GPUs' share of the machine. They are withheld from then on.
CpuSet choose_fixed_cpus(const qrm::Machine& machine, const qrm::State& state, const CpuSet& pool,
                         const CpuSet& promised, const ContainerSpec& container,
                         const Allocation& allocation);

// Adds every NUMA node that has CPUs and memory to its memory nodes. Clearing them would not do,
// since an update with none leaves the cgroup's as they are.
void widen_memory_nodes(const qrm::Machine& machine, Allocation& allocation);

// What a dedicated container is told of its place.
Labels environment_of(const qrm::Machine& machine, const Allocation& allocation);

}  // namespace berth::allocate
