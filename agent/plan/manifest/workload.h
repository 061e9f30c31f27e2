#pragma once

#include "agent/plan/manifest/pod_template.h"

namespace berth {

// Equal pods of one workload.
struct Replicas {
  std::string role;  // For their names, if the workload has several kinds of pod: "worker".
  v1::PodRequest pod;
  std::size_t count = 0;
};

// The pods that one object starts.
struct Workload {
  const Object& object;
  const Objects& objects;  // All of the manifests', for those that it refers to.

  std::vector<Replicas> replicas;
  std::vector<std::string> caveats;  // Why the pods may be others. Each is a clause.
  std::string left_out;              // Why its pods cannot be told, if they cannot.
  bool is_stopped = false;           // It starts no pod as it stands.

  v1::PodRequest& add(const std::string& role, const PodTemplate& pod_template, std::size_t count) {
    replicas.push_back(
        {.role = role, .pod = read_pod_template(pod_template, object, objects), .count = count});
    return replicas.back().pod;
  }
  // `parent` has the pod's metadata and spec under "template".
  v1::PodRequest& add(const std::string& role, const Fields& parent, std::size_t count) {
    return add(role, PodTemplate::of(parent.at("template")), count);
  }
};

}  // namespace berth
