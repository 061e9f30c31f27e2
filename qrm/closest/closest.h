#pragma once

// Berth's own policy, `closest`. CPUs, memory and each device resource state what a set of NUMA
// nodes must supply. The set with the lowest Cost is chosen, and each is allocated within it.

#include "qrm/policy.h"

namespace berth::qrm {

PolicyKind closest_policy();

inline constexpr Option kSmtSharingOption = {"smt_sharing", Option::Type::kBool, "false",
                                             "Let two containers have threads of one core"};

// A container that asks for no CPU cannot be dedicated, whatever its pod is.
CpuClass class_of(const ContainerSpec& container, const Treatment& treatment, CpuClass usual);

// Gives a container its devices and, if its class is dedicated, CPUs and memory beside them.
MaybeRefusal place_closest(const ContainerSpec& container, const Treatment& treatment,
                           bool smt_sharing, Admission& admission, Allocation& allocation);
Room closest_room(const Machine& machine, const State& state, int position, bool smt_sharing);

}  // namespace berth::qrm
