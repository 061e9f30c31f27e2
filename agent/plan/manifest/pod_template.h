#pragma once

// Turns a pod's manifest into a request, as the API server would validate it and fill it in.

#include "agent/plan/manifest/objects.h"
#include "protos/plan.pb.h"

namespace berth {

struct PodTemplate {
  Fields metadata;
  Fields spec;
  bool names_are_optional = false;  // Its controller names the containers that have no name.

  // Of a Pod, or of what has a Pod's metadata and spec.
  static PodTemplate of(const Fields& pod) { return {pod.at("metadata"), pod.at("spec")}; }
};

// Older versions of `helm template` write RELEASE-NAME where an installation has a valid name.
std::string lower_release_name(std::string name);
// Whether it is a valid name for a container or a namespace.
bool is_dns_label(const std::string& name);

// The pod has no name yet. `objects` may have its RuntimeClass and its namespace's LimitRange.
v1::PodRequest read_pod_template(const PodTemplate& pod_template, const Object& owner,
                                 const Objects& objects);

}  // namespace berth
