#pragma once

#include "base/rpc/unordered_digest.h"
#include "model/kubelet.h"
#include "protos/podresources.h"

namespace berth {

// The kubelet's order changes from call to call. These sort everything, keeping unknown fields,
// so that equal content gives equal bytes.
void sort_reply(podresources::ListPodResourcesResponse& list);
void sort_reply(podresources::AllocatableResourcesResponse& allocatable);

// Equal for serialised replies that differ only in order. Nothing for one that is malformed.
std::optional<rpc::Digest> digest_list(std::string_view reply);
std::optional<rpc::Digest> digest_allocatable(std::string_view reply);

// Both take sorted replies.
KubeletReading to_reading(const podresources::ListPodResourcesResponse& list);
Allocatable to_allocatable(const podresources::AllocatableResourcesResponse& reply);

}  // namespace berth
