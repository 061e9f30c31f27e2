#pragma once

#include "demo/simulated_server.h"
#include "protos/methods.h"
#include "protos/podresources.h"

namespace berth::demo {

// The kubelet's pod-resources server. Like the real one, it gives a new order in every reply.
class SimulatedKubelet : public SimulatedServer {
 public:
  static inline const std::string kList{methods::pod_resources::kList.path};
  static inline const std::string kAllocatable{
      methods::pod_resources::kGetAllocatableResources.path};
  static inline const std::string kAlphaList{methods::pod_resources::kAlphaList.path};

  explicit SimulatedKubelet(std::string socket)
      : SimulatedServer(std::move(socket), {kList, kAllocatable, kAlphaList}) {}

  void set_list(podresources::ListPodResourcesResponse list);
  void set_allocatable(podresources::AllocatableResourcesResponse allocatable);
};

}  // namespace berth::demo
