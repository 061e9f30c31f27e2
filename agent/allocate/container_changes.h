#pragma once

// How the ledger follows containers that start, are resized and end.

#include <set>

#include "agent/allocate/context.h"

namespace berth::allocate {

// A listing can be older than an event, so a container's state never goes back.
void advance_state(Ledger& ledger, Ledger::Entry& entry, ContainerState state);

// Takes the states of the containers that the ledger knows, and returns the other live ones.
// `listed_at` is when the listing began.
std::vector<ListedContainer> follow_listing(Ledger& ledger, const RuntimeReading& listing,
                                            TimePoint listed_at);

// After a resize in place.
void follow_resize(Ledger& ledger, const RuntimeSpec& container);

// Takes what the cpuset actuator has read of a running container's cgroup.
void follow_cgroup(Context& context, const CpusetOutcome& outcome);

// Frees what the pod's containers hold. A container that merely exits keeps that for its restart.
void free_pod(Ledger& ledger, const std::string& sandbox_id);

// Whether, by a listing that began at `listed_at`, the entry needs its place no longer. A listing
// can be incomplete, so look for the cgroup too before releasing it.
bool has_ended(const Ledger::Entry& entry, const RuntimeReading& listing, TimePoint listed_at,
               const NodeView& view);

// Withdraws the caveat from containers whose devices the kubelet, read at `read_at`, now confirms.
void confirm_devices(Ledger& ledger, const NodeView& view, TimePoint read_at);

}  // namespace berth::allocate
