#pragma once

// Policies that run in other processes. Every answer from them is validated.

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "qrm/policy.h"

namespace berth::qrm {

struct PluginRequest {
  const std::string& resource;
  const PodSpec& pod;
  const ContainerSpec& container;
  std::map<int, CpuSet> free_cpus;  // By node id.
};

struct PluginHint {
  std::vector<std::uint64_t> nodes;
  bool preferred = false;
};

struct PluginAllocation {
  std::string cpus;  // `cpus` and `mems` are in cpuset list syntax, or empty if not pinned.
  std::string mems;
  Labels environment;
};

// The plugins, one for each resource. A call may block, up to a deadline of the host's.
class Plugins {
 public:
  virtual ~Plugins() = default;

  // An empty list means no preference, and a failure means that the request does not fit.
  virtual absl::StatusOr<std::vector<PluginHint>> hints(const PluginRequest& request) = 0;
  virtual absl::StatusOr<PluginAllocation> allocate(const PluginRequest& request,
                                                    const PluginHint& hint) = 0;
  virtual void remove_pod(const std::string& resource, const std::string& uid) = 0;
};

// Places a container whose rule leaves some resources to plugins. The others are decided as the
// kubelet would.
MaybeRefusal place_externally(const ContainerSpec& container, const Treatment& treatment,
                              Admission& admission, Allocation& allocation);

}  // namespace berth::qrm
