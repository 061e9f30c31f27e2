#include "providers/runtime/cri_lists.h"

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>

#include "base/text.h"

namespace berth {
namespace {

namespace cri = runtime::v1;

// The kubelet puts it on each container.
constexpr const char* kGraceAnnotation = "io.kubernetes.pod.terminationGracePeriod";

// By the number that CRI gives each state.
constexpr std::array kStates = {ContainerState::kCreated, ContainerState::kRunning,
                                ContainerState::kExited, ContainerState::kUnknown};

void take_attempt(const RuntimeContainer& container, RuntimePod& pod) {
  const auto rank = [](const RuntimeContainer& attempt) {
    return std::pair(attempt.state == ContainerState::kRunning, attempt.created_ns);
  };
  const auto place =
      std::ranges::lower_bound(pod.containers, container.name, {}, &RuntimeContainer::name);
  if (place == pod.containers.end() || place->name != container.name) {
    pod.containers.insert(place, container);
  } else if (rank(container) > rank(*place)) {
    *place = container;
  }
}

}  // namespace

RuntimePod to_pod(const cri::PodSandbox& sandbox, const std::vector<Pattern>& annotations) {
  RuntimePod pod{.ref = {.namespace_name = sandbox.metadata().namespace_(),
                         .name = sandbox.metadata().name(),
                         .uid = sandbox.metadata().uid()},
                 .sandbox_id = sandbox.id(),
                 .ready = sandbox.state() == cri::SANDBOX_READY,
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
  return pod;
}

ContainerInSandbox to_container(const cri::Container& message) {
  const auto state = static_cast<std::size_t>(message.state());
  RuntimeContainer container{
      .id = message.id(),
      .name = message.metadata().name(),
      .state = state < kStates.size() ? kStates.at(state) : ContainerState::kUnknown,
      .created_ns = message.created_at()};
  if (const auto grace = message.annotations().find(kGraceAnnotation);
      grace != message.annotations().end())
    container.grace = grace_period(parse_number<std::int64_t>(grace->second).value_or(0));
  return {.sandbox_id = message.pod_sandbox_id(), .container = std::move(container)};
}

RuntimeReading to_reading(const std::vector<const RuntimePod*>& sandboxes,
                          const std::vector<const ContainerInSandbox*>& containers) {
  // By UID, with the sandbox that counts first: a ready one, or else the newest.
  std::vector<const RuntimePod*> sorted = sandboxes;
  std::ranges::sort(sorted, [](const RuntimePod* a, const RuntimePod* b) {
    return std::tie(a->ref.uid, b->ready, b->created_ns, a->sandbox_id) <
           std::tie(b->ref.uid, a->ready, a->created_ns, b->sandbox_id);
  });
  RuntimeReading reading;
  reading.pods.reserve(sorted.size());
  std::unordered_map<std::string_view, std::size_t> pod_of_sandbox(sorted.size());
  for (const RuntimePod* sandbox : sorted) {
    if (reading.pods.empty() || reading.pods.back().ref.uid != sandbox->ref.uid)
      reading.pods.push_back(*sandbox);
    pod_of_sandbox[sandbox->sandbox_id] = reading.pods.size() - 1;
  }
  for (const ContainerInSandbox* listed : containers) {
    // Its sandbox may be newer than the first of the two lists.
    const auto pod = pod_of_sandbox.find(listed->sandbox_id);
    if (pod != pod_of_sandbox.end()) take_attempt(listed->container, reading.pods[pod->second]);
  }
  return reading;
}

RuntimeReading to_reading(const cri::ListPodSandboxResponse& sandboxes,
                          const cri::ListContainersResponse& containers,
                          const std::vector<Pattern>& annotations) {
  std::deque<RuntimePod> pods;
  std::vector<const RuntimePod*> all_pods;
  for (const cri::PodSandbox& sandbox : sandboxes.items())
    all_pods.push_back(&pods.emplace_back(to_pod(sandbox, annotations)));
  std::deque<ContainerInSandbox> attempts;
  std::vector<const ContainerInSandbox*> all_attempts;
  for (const cri::Container& container : containers.containers())
    all_attempts.push_back(&attempts.emplace_back(to_container(container)));
  return to_reading(all_pods, all_attempts);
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
