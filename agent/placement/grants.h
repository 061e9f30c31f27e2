#pragma once

// What the Placer works out about single grants.

#include <optional>
#include <string>

#include "agent/placement/arrival.h"
#include "qrm/engine.h"

namespace berth {

// The grant that a container's cpuset shows it to have had, if that is what its rule would give
// and nobody else holds it. So a lost ledger moves nothing.
std::optional<Allocation> recover_allocation(const qrm::Engine& engine, const qrm::State& state,
                                             const Arrival& arrival);

// How a grant differs from what the policy would give now. Empty if it does not.
std::string nonconformity(const qrm::Engine& engine, const PodSpec& pod,
                          const Allocation& allocation);

// Shared CPUs for a container that can never be moved: as many as its CPU limit, or without one,
// as its request or its GPUs' share of the machine. They are withheld from then on.
CpuSet choose_fixed_cpus(const qrm::Machine& machine, const qrm::State& state, const CpuSet& pool,
                         const ContainerSpec& container, const Allocation& allocation);

// What a dedicated container is told of its place.
Labels environment_of(const qrm::Machine& machine, const Allocation& allocation);

}  // namespace berth
