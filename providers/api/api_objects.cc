#include "providers/api/api_objects.h"

#include "base/status.h"
#include "base/text.h"
#include "protos/pod_request.h"
#include "providers/kubernetes/api_client.h"

namespace berth {
namespace {

using kubernetes::text_at;

// `kind` is "requests" or "limits". An amount above Quantity's limit is left out: no node has it.
Resources amounts_of(const nlohmann::json& owner, const std::string& kind) {
  Resources amounts;
  for (const auto& [name, text] :
       owner.value(nlohmann::json::json_pointer("/resources/" + kind), Labels())) {
    if (const auto amount = Quantity::parse(text); amount.ok()) amounts[printable(name)] = *amount;
  }
  return amounts;
}

void add_containers(const nlohmann::json& spec, const char* key, Role role, PodSpec& pod) {
  if (!spec.contains(key)) return;
  for (const nlohmann::json& container : spec.at(key)) {
    const bool stays = role == Role::kInit && text_at(container, "/restartPolicy") == "Always";
    pod.containers.push_back({.name = printable(text_at(container, "/name")),
                              .role = stays ? Role::kSidecar : role,
                              .requests = amounts_of(container, "requests"),
                              .limits = amounts_of(container, "limits")});
  }
}

}  // namespace

std::optional<ApiPod> read_api_pod(const nlohmann::json& object) {
  const std::string phase = text_at(object, "/status/phase");
  if (phase == "Succeeded" || phase == "Failed") return std::nullopt;
  const nlohmann::json& metadata = object.at("metadata");
  const nlohmann::json& spec = object.at("spec");
  const std::string static_uid = text_at(metadata, "/annotations/kubernetes.io~1config.mirror");
  const bool is_mirror = !static_uid.empty();
  ApiPod pod{
      .spec = {.ref = {.namespace_name = printable(text_at(metadata, "/namespace")),
                       .name = printable(text_at(metadata, "/name")),
                       .uid = printable(is_mirror ? static_uid : text_at(metadata, "/uid"))}},
      .pod_requests = amounts_of(spec, "requests"),
      .pod_limits = amounts_of(spec, "limits")};
  pod.spec.has_pod_resources = !pod.pod_requests.empty() || !pod.pod_limits.empty();
  add_containers(spec, "initContainers", Role::kInit, pod.spec);
  add_containers(spec, "containers", Role::kApp, pod.spec);
  // Deleting a mirror pod does not stop the static pod.
  if (!is_mirror && !text_at(metadata, "/deletionTimestamp").empty())
    pod.deletion_grace =
        grace_period(metadata.value("deletionGracePeriodSeconds", std::int64_t{0}));
  return pod;
}

facts::Api to_message(const ApiReading& reading) {
  facts::Api message;
  message.set_kubelet_version(reading.kubelet_version);
  for (const ApiPod& pod : reading.pods) {
    facts::Api::Pod& entry = *message.add_pods();
    entry.set_uid(pod.spec.ref.uid);
    *entry.mutable_spec() = to_message(pod.spec);
    store_resources(pod.pod_requests, *entry.mutable_pod_requests());
    store_resources(pod.pod_limits, *entry.mutable_pod_limits());
    if (pod.deletion_grace)
      entry.set_deletion_grace_seconds(static_cast<std::uint32_t>(to_seconds(*pod.deletion_grace)));
  }
  return message;
}

absl::StatusOr<ApiReading> to_reading(const facts::Api& message) {
  ApiReading reading{.kubelet_version = printable(message.kubelet_version())};
  for (const facts::Api::Pod& entry : message.pods()) {
    auto spec = to_spec(entry.spec());
    RETURN_IF_ERROR(with_context(spec.status(), "pod " + excerpt(entry.spec().name())));
    ApiPod& pod = reading.pods.emplace_back(ApiPod{.spec = *std::move(spec)});
    pod.spec.ref.uid = printable(entry.uid());
    ASSIGN_OR_RETURN(pod.pod_requests, to_resources(entry.pod_requests()));
    ASSIGN_OR_RETURN(pod.pod_limits, to_resources(entry.pod_limits()));
    if (entry.has_deletion_grace_seconds())
      pod.deletion_grace = grace_period(entry.deletion_grace_seconds());
  }
  std::ranges::sort(reading.pods, {}, [](const ApiPod& pod) { return pod.spec.ref.uid; });
  return reading;
}

}  // namespace berth
