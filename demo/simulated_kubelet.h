#pragma once

#include "demo/simulated_server.h"
#include "protos/podresources.h"

namespace berth::demo {

// The kubelet's pod-resources server. Like the real one, it gives a new order in every reply.
class SimulatedKubelet : public SimulatedServer {
 public:
  static constexpr const char* kList = "/v1.PodResourcesLister/List";
  static constexpr const char* kAllocatable = "/v1.PodResourcesLister/GetAllocatableResources";
  static constexpr const char* kAlphaList = "/v1alpha1.PodResourcesLister/List";

  explicit SimulatedKubelet(std::string socket)
      : SimulatedServer(std::move(socket), {kList, kAllocatable, kAlphaList}) {}

  void set_list(podresources::ListPodResourcesResponse list);
  void set_allocatable(podresources::AllocatableResourcesResponse allocatable);
};

}  // namespace berth::demo
