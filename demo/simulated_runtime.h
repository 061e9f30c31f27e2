#pragma once

#include "demo/simulated_server.h"
#include "model/runtime.h"
#include "protos/methods.h"

namespace berth::demo {

// A container runtime's CRI server, as far as Berth asks it.
class SimulatedRuntime : public SimulatedServer {
 public:
  static inline const std::string kSandboxes{methods::cri::kListPodSandbox.path};
  static inline const std::string kContainers{methods::cri::kListContainers.path};
  static inline const std::string kStatus{methods::cri::kContainerStatus.path};

  explicit SimulatedRuntime(std::string socket)
      : SimulatedServer(std::move(socket), {kSandboxes, kContainers, kStatus}) {}

  // Each container's `cgroup` is given out as its cgroupsPath.
  void set_pods(const RuntimeReading& pods);
};

}  // namespace berth::demo
