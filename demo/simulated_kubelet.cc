#include "demo/simulated_kubelet.h"

#include <algorithm>
#include <random>

#include "base/rpc/handler.h"

namespace berth::demo {
namespace {

template <typename Field>
void shuffle(Field* field) {
  thread_local std::minstd_rand random;  // NOLINT(cert-*): any order will do.
  std::shuffle(field->begin(), field->end(), random);
}

template <typename Message>
void shuffle_resources(Message& message) {
  shuffle(message.mutable_devices());
  shuffle(message.mutable_cpu_ids());
  shuffle(message.mutable_memory());
}

}  // namespace

void SimulatedKubelet::set_list(podresources::ListPodResourcesResponse list) {
  answer(kList, [reply = std::move(list)](const std::string&, const rpc::CallPtr& call) mutable {
    shuffle(reply.mutable_pod_resources());
    for (podresources::PodResources& pod : *reply.mutable_pod_resources()) {
      for (podresources::ContainerResources& container : *pod.mutable_containers())
        shuffle_resources(container);
    }
    call->reply(rpc::serialise(reply));
  });
}

void SimulatedKubelet::set_allocatable(podresources::AllocatableResourcesResponse allocatable) {
  answer(kAllocatable,
         [reply = std::move(allocatable)](const std::string&, const rpc::CallPtr& call) mutable {
           shuffle_resources(reply);
           call->reply(rpc::serialise(reply));
         });
}

}  // namespace berth::demo
