#pragma once

#include "demo/simulated_server.h"
#include "model/runtime.h"

namespace berth::demo {

// A container runtime's CRI server, as far as Berth asks it.
class SimulatedRuntime : public SimulatedServer {
 public:
  static constexpr const char* kSandboxes = "/runtime.v1.RuntimeService/ListPodSandbox";
  static constexpr const char* kContainers = "/runtime.v1.RuntimeService/ListContainers";
  static constexpr const char* kStatus = "/runtime.v1.RuntimeService/ContainerStatus";

  explicit SimulatedRuntime(std::string socket)
      : SimulatedServer(std::move(socket), {kSandboxes, kContainers, kStatus}) {}

  // Each container's `cgroup` is given out as its cgroupsPath.
  void set_pods(const RuntimeReading& pods);
};

}  // namespace berth::demo
