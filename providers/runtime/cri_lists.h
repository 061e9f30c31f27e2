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

// Annotations can hold whole manifests with their secrets, so only the listed ones are kept.
RuntimeReading to_reading(const runtime::v1::ListPodSandboxResponse& sandboxes,
                          const runtime::v1::ListContainersResponse& containers,
                          const std::vector<Pattern>& annotations);
RuntimeVersion to_version(const runtime::v1::VersionResponse& reply);
// The reverse of both, less the cgroups.
CriLists to_lists(const RuntimeReading& reading);

}  // namespace berth
