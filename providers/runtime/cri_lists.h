#pragma once

#include <vector>

#include "base/pattern.h"
#include "model/runtime.h"
#include "protos/cri.pb.h"

namespace berth {

struct CriLists {
  runtime::v1::ListPodSandboxResponse sandboxes;
  runtime::v1::ListContainersResponse containers;
  runtime::v1::VersionResponse version;
};

struct ContainerInSandbox {
  std::string sandbox_id;
  RuntimeContainer container;
};

// A pod with no containers yet. Annotations can hold whole manifests with their secrets, so only
// the listed ones are kept.
RuntimePod to_pod(const runtime::v1::PodSandbox& sandbox, const std::vector<Pattern>& annotations);
ContainerInSandbox to_container(const runtime::v1::Container& message);
// Keeps each pod's latest sandbox, and each container's latest attempt.
RuntimeReading to_reading(const std::vector<const RuntimePod*>& sandboxes,
                          const std::vector<const ContainerInSandbox*>& containers);
// All three steps at once.
RuntimeReading to_reading(const runtime::v1::ListPodSandboxResponse& sandboxes,
                          const runtime::v1::ListContainersResponse& containers,
                          const std::vector<Pattern>& annotations);
RuntimeVersion to_version(const runtime::v1::VersionResponse& reply);
// The reverse of to_reading() and to_version(), less the cgroups.
CriLists to_lists(const RuntimeReading& reading);

}  // namespace berth
