#include "providers/runtime/cri_lists.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace berth {
namespace {

namespace cri = runtime::v1;

// The kubelet puts it on each container.
constexpr const char* kGraceAnnotation = "io.kubernetes.pod.terminationGracePeriod";

// By the number that CRI gives each state.
constexpr std::array kStates = {ContainerState::kCreated, ContainerState::kRunning,
                                ContainerState::kExited, ContainerState::kUnknown};

void take_sandbox(const cri::PodSandbox& sandbox, const std::vector<Pattern>& annotations,
                  RuntimePod& pod) {
  const bool ready = sandbox.state() == cri::SANDBOX_READY;
  if (!pod.sandbox_id.empty() &&
      std::pair(ready, sandbox.created_at()) < std::pair(pod.ready, pod.created_ns)) {
    return;
  }
  pod = {.ref = {.namespace_name = sandbox.metadata().namespace_(),
                 .name = sandbox.metadata().name(),
                 .uid = sandbox.metadata().uid()},
         .sandbox_id = sandbox.id(),
         .ready = ready,
         .created_ns = sandbox.created_at(),
         .handler = excerpt(sandbox.runtime_handler())};
  for (const auto& [key, value] : sandbox.labels()) {
    // The kubelet adds the pod's name, namespace and UID to its labels.
    if (!key.starts_with("io.kubernetes.pod.")) pod.labels.emplace(key, value);
  }
  for (const auto& [key, value] : sandbox.annotations()) {
    pod.annotation_facts.see_annotation(key, value);
    if (matches_any(annotations, key)) pod.annotations.emplace(key, value);
  }
}

void take_container(const cri::Container& message, RuntimePod& pod) {
  const auto state = static_cast<std::size_t>(message.state());
  RuntimeContainer container{
      .id = message.id(),
      .name = message.metadata().name(),
      .state = state < kStates.size() ? kStates.at(state) : ContainerState::kUnknown,
      .created_ns = message.created_at()};
  if (const auto grace = message.annotations().find(kGraceAnnotation);
      grace != message.annotations().end())
    container.grace = grace_period(parse_number<std::int64_t>(grace->second).value_or(0));
  const auto rank = [](const RuntimeContainer& attempt) {
    return std::pair(attempt.state == ContainerState::kRunning, attempt.created_ns);
  };
  const auto place =
      std::ranges::lower_bound(pod.containers, container.name, {}, &RuntimeContainer::name);
  if (place == pod.containers.end() || place->name != container.name) {
    pod.containers.insert(place, std::move(container));
  } else if (rank(container) > rank(*place)) {
    *place = std::move(container);
  }
}

}  // namespace

RuntimeReading to_reading(const cri::ListPodSandboxResponse& sandboxes,
                          const cri::ListContainersResponse& containers,
                          const std::vector<Pattern>& annotations) {
  std::map<std::string_view, RuntimePod> by_uid;
  std::map<std::string_view, RuntimePod*> by_sandbox;
  for (const cri::PodSandbox& sandbox : sandboxes.items()) {
    RuntimePod& pod = by_uid[sandbox.metadata().uid()];
    take_sandbox(sandbox, annotations, pod);
    by_sandbox[sandbox.id()] = &pod;
  }
  for (const cri::Container& container : containers.containers()) {
    // Its sandbox may be newer than the first of the two lists.
    const auto pod = by_sandbox.find(container.pod_sandbox_id());
    if (pod != by_sandbox.end()) take_container(container, *pod->second);
  }
  RuntimeReading reading;
  reading.pods.reserve(by_uid.size());
  for (auto& [uid, pod] : by_uid) reading.pods.push_back(std::move(pod));
  return reading;
}

RuntimeVersion to_version(const cri::VersionResponse& reply) {
  return {.name = excerpt(reply.runtime_name()), .version = excerpt(reply.runtime_version())};
}

CriLists to_lists(const RuntimeReading& reading) {
  CriLists lists;
  lists.version.set_runtime_name(reading.runtime.name);
  lists.version.set_runtime_version(reading.runtime.version);
  for (const RuntimePod& pod : reading.pods) {
    cri::PodSandbox& sandbox = *lists.sandboxes.add_items();
    sandbox.set_id(pod.sandbox_id);
    sandbox.mutable_metadata()->set_name(pod.ref.name);
    sandbox.mutable_metadata()->set_namespace_(pod.ref.namespace_name);
    sandbox.mutable_metadata()->set_uid(pod.ref.uid);
    sandbox.set_state(pod.ready ? cri::SANDBOX_READY : cri::SANDBOX_NOTREADY);
    sandbox.set_created_at(pod.created_ns);
    sandbox.set_runtime_handler(pod.handler);
    sandbox.mutable_labels()->insert(pod.labels.begin(), pod.labels.end());
    sandbox.mutable_annotations()->insert(pod.annotations.begin(), pod.annotations.end());
    for (const RuntimeContainer& attempt : pod.containers) {
      cri::Container& container = *lists.containers.add_containers();
      container.set_id(attempt.id);
      container.set_pod_sandbox_id(pod.sandbox_id);
      container.mutable_metadata()->set_name(attempt.name);
      container.set_state(static_cast<cri::ContainerState>(
          std::ranges::find(kStates, attempt.state) - kStates.begin()));
      container.set_created_at(attempt.created_ns);
      if (attempt.grace)
        (*container.mutable_annotations())[kGraceAnnotation] =
            std::to_string(*attempt.grace / std::chrono::seconds(1));
    }
  }
  return lists;
}

}  // namespace berth
