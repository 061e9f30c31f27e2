#include "providers/api/api_objects.h"

#include "base/status.h"
#include "base/text.h"
#include "protos/pod_request.h"
#include "providers/api/dra_objects.h"
#include "providers/kubernetes/api_client.h"

namespace berth {
namespace {

using kubernetes::text_at;

using Pointer = nlohmann::json::json_pointer;

// An amount above Quantity's limit is left out: no node has it.
Resources amounts_at(const nlohmann::json& owner, const char* pointer) {
  Resources amounts;
  for (const auto& [name, text] : owner.value(Pointer(pointer), Labels())) {
    if (const auto amount = Quantity::parse(text); amount.ok()) amounts[printable(name)] = *amount;
  }
  return amounts;
}

void add_host_ports(const nlohmann::json& container, PodSpec& pod) {
  for (const nlohmann::json& port : container.value("ports", nlohmann::json())) {
    if (port.value("hostPort", 0) > 0)
      pod.host_ports.push_back({.protocol = printable(port.value("protocol", "TCP")),
                                .ip = printable(port.value("hostIP", "")),
                                .port = port.value("hostPort", 0)});
  }
}

void add_containers(const nlohmann::json& spec, const char* key, Role role, PodSpec& pod) {
  if (!spec.contains(key)) return;
  for (const nlohmann::json& container : spec.at(key)) {
    const bool stays = role == Role::kInit && text_at(container, "/restartPolicy") == "Always";
    pod.containers.push_back({.name = printable(text_at(container, "/name")),
                              .role = stays ? Role::kSidecar : role,
                              .requests = amounts_at(container, "/resources/requests"),
                              .limits = amounts_at(container, "/resources/limits")});
    if (pod.containers.back().role != Role::kInit) add_host_ports(container, pod);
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
  ApiPod pod{.spec = {.ref = {.namespace_name = printable(text_at(metadata, "/namespace")),
                              .name = printable(text_at(metadata, "/name")),
                              .uid = printable(is_mirror ? static_uid : text_at(metadata, "/uid"))},
                      .pod_requests = amounts_at(spec, "/resources/requests"),
                      .pod_limits = amounts_at(spec, "/resources/limits"),
                      .overhead = amounts_at(spec, "/overhead")}};
  pod.spec.has_pod_resources = !pod.spec.pod_requests.empty() || !pod.spec.pod_limits.empty();
  if (metadata.contains("annotations")) {
    for (const auto& [name, text] : metadata.at("annotations").items()) {
      pod.annotation_facts.see_annotation(name, text.get_ref<const std::string&>());
    }
  }
  add_containers(spec, "initContainers", Role::kInit, pod.spec);
  add_containers(spec, "containers", Role::kApp, pod.spec);
  pod.claims = read_pod_claims(object);
  // Deleting a mirror pod does not stop the static pod.
  if (!is_mirror && !text_at(metadata, "/deletionTimestamp").empty())
    pod.deletion_grace =
        grace_period(metadata.value("deletionGracePeriodSeconds", std::int64_t{0}));
  return pod;
}

ApiNode read_api_node(const nlohmann::json& object) {
  ApiNode node{.name = printable(text_at(object, "/metadata/name")),
               .labels = object.value(Pointer("/metadata/labels"), Labels()),
               .allocatable = amounts_at(object, "/status/allocatable")};
  for (const nlohmann::json& taint : object.value(Pointer("/spec/taints"), nlohmann::json()))
    node.taints.push_back({.key = text_at(taint, "/key"),
                           .value = text_at(taint, "/value"),
                           .effect = text_at(taint, "/effect")});
  // A controller adds this taint only a moment after the cordon.
  if (object.value(Pointer("/spec/unschedulable"), false) &&
      std::ranges::count(node.taints, kCordonTaint, &Taint::key) == 0)
    node.taints.push_back({.key = std::string(kCordonTaint), .effect = "NoSchedule"});
  return node;
}

facts::Api to_message(const ApiReading& reading) {
  facts::Api message;
  facts::Api::Node& node = *message.mutable_node();
  node.set_name(reading.node.name);
  node.mutable_labels()->insert(reading.node.labels.begin(), reading.node.labels.end());
  store_resources(reading.node.allocatable, *node.mutable_allocatable());
  for (const Taint& taint : reading.node.taints) {
    facts::Api::Taint& entry = *node.add_taints();
    entry.set_key(taint.key);
    entry.set_value(taint.value);
    entry.set_effect(taint.effect);
  }
  store_slices_and_classes(reading, message);
  message.set_kubelet_version(reading.kubelet_version);
  for (const ApiPod& pod : reading.pods) {
    facts::Api::Pod& entry = *message.add_pods();
    entry.set_uid(pod.spec.ref.uid);
    *entry.mutable_spec() = to_message(pod.spec);
    for (const PodClaim& claim : pod.claims) *entry.add_claims() = to_message(claim);
    if (pod.annotation_facts != AnnotationFacts())
      *entry.mutable_annotation_facts() = to_message(pod.annotation_facts);
    if (pod.deletion_grace)
      entry.set_deletion_grace_seconds(static_cast<std::uint32_t>(to_seconds(*pod.deletion_grace)));
  }
  return message;
}

absl::StatusOr<ApiReading> to_reading(const facts::Api& message) {
  constexpr std::size_t kMostNodeResources = 10'000;
  const facts::Api::Node& node = message.node();
  ApiReading reading{.kubelet_version = printable(message.kubelet_version()),
                     .node = {.name = printable(node.name()),
                              .labels = {node.labels().begin(), node.labels().end()}}};
  ASSIGN_OR_RETURN(reading.node.allocatable, to_resources(node.allocatable(), kMostNodeResources));
  for (const facts::Api::Taint& taint : node.taints())
    reading.node.taints.push_back(
        {.key = taint.key(), .value = taint.value(), .effect = taint.effect()});
  for (const facts::Api::Pod& entry : message.pods()) {
    auto spec = to_spec(entry.spec());
    RETURN_IF_ERROR(with_context(spec.status(), "pod " + excerpt(entry.spec().name())));
    ApiPod& pod = reading.pods.emplace_back(ApiPod{.spec = *std::move(spec)});
    pod.spec.ref.uid = printable(entry.uid());
    pod.annotation_facts = to_annotation_facts(entry.annotation_facts());
    for (const facts::Api::Claim& claim : entry.claims()) pod.claims.push_back(to_pod_claim(claim));
    if (entry.has_deletion_grace_seconds())
      pod.deletion_grace = grace_period(entry.deletion_grace_seconds());
  }
  load_slices_and_classes(message, reading);
  std::ranges::sort(reading.pods, {}, [](const ApiPod& pod) { return pod.spec.ref.uid; });
  return reading;
}

}  // namespace berth
