#include "demo/simulated_runtime.h"

#include <fmt/format.h>
#include <google/protobuf/unknown_field_set.h>

#include "base/rpc/handler.h"
#include "providers/runtime/cri_lists.h"

namespace berth::demo {
namespace {

namespace cri = runtime::v1;

// A real runtime adds images, labels and annotations, which Berth must skip: about 500 bytes.
void pad(cri::Container& container) {
  constexpr int kLabelsField = 8;
  for (int i = 0; i < 10; ++i) {
    cri::Container::GetReflection()
        ->MutableUnknownFields(&container)
        ->AddLengthDelimited(kLabelsField, std::string(50, 'x'));
  }
}

}  // namespace

void SimulatedRuntime::set_pods(const RuntimeReading& pods) {
  CriLists lists = to_lists(pods);
  for (cri::Container& container : *lists.containers.mutable_containers()) pad(container);
  const auto constant = [](const rpc::Bytes& reply) {
    return [reply](const std::string&, const rpc::CallPtr& call) { call->reply(reply); };
  };
  auto cgroups = std::make_shared<std::map<std::string, std::string>>();
  for (const RuntimePod& pod : pods.pods) {
    for (const RuntimeContainer& container : pod.containers)
      (*cgroups)[container.id] = container.cgroup;
  }
  const auto status = [cgroups](const cri::ContainerStatusRequest& request,
                                const rpc::CallPtr& call) {
    const auto cgroup = cgroups->find(request.container_id());
    if (cgroup == cgroups->end()) {
      call->finish(absl::NotFoundError("no such container"));
      return;
    }
    cri::ContainerStatusResponse response;
    (*response.mutable_info())["info"] = fmt::format(
        R"({{"runtimeSpec":{{"process":{{"env":["PASSWORD=hunter2"]}},"linux":{{"cgroupsPath":"{}"}}}}}})",
        cgroup->second);
    call->reply(rpc::serialise(response));
  };
  answer(kStatus, rpc::handler<cri::ContainerStatusRequest>(status).handle);
  answer(kSandboxes, constant(rpc::serialise(lists.sandboxes)));
  answer(kContainers, constant(rpc::serialise(lists.containers)));
}

}  // namespace berth::demo
