#pragma once

// Reads what manifests say of DRA: ResourceClaims, their templates and DeviceClasses.

#include "agent/plan/manifest/objects.h"
#include "protos/plan.pb.h"

namespace berth {

// Adds the claims of the pod's `spec`, and names what of them a plan cannot judge.
void read_claims(const Fields& spec, const Objects& objects, v1::PodRequest& pod);

std::vector<v1::DeviceClass> read_device_classes(const Objects& objects);

}  // namespace berth
