#pragma once

// The kinds of object whose pods Berth knows how to count.

#include "agent/plan/manifest/workload.h"

namespace berth {

struct WorkloadKind {
  std::string_view group;
  std::string_view kind;
  // Takes the object's spec. Null for a kind that starts no pod, though it may hold a template.
  void (*read)(const Fields& spec, Workload& workload) = nullptr;
  std::string_view only_version;  // Of Kubernetes' own kinds: the apiVersion that it serves.
};

// Null if the kind is unknown. Without an apiVersion, the first kind of that name is taken.
// Records a mistake for one of Kubernetes' own kinds that is misspelt, or has a wrong apiVersion.
const WorkloadKind* find_workload_kind(const Object& object);

}  // namespace berth
