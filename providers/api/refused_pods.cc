#include "providers/api/refused_pods.h"

#include "base/text.h"
#include "providers/kubernetes/api_client.h"

namespace berth {
namespace {

using kubernetes::text_at;

nlohmann::json with_only(const nlohmann::json& object, std::initializer_list<const char*> keys) {
  nlohmann::json kept = nlohmann::json::object();
  for (const char* key : keys) {
    if (object.contains(key)) kept[key] = object.at(key);
  }
  return kept;
}

// The rest of a Pod may be large, and has the values of its environment variables.
nlohmann::json admission_manifest(const nlohmann::json& pod) {
  nlohmann::json metadata = with_only(pod.at("metadata"), {"namespace", "name", "uid", "labels"});
  const nlohmann::json annotations = pod.at("metadata").value("annotations", nlohmann::json());
  for (const auto& annotation : annotations.items()) {
    if (is_policy_annotation(annotation.key()))
      metadata["annotations"][annotation.key()] = annotation.value();
  }
  nlohmann::json spec =
      with_only(pod.at("spec"), {"affinity", "hostNetwork", "nodeName", "nodeSelector", "os",
                                 "overhead", "resourceClaims", "resources", "tolerations"});
  for (const char* key : {"initContainers", "containers"}) {
    for (const nlohmann::json& container : pod.at("spec").value(key, nlohmann::json()))
      spec[key].push_back(with_only(container, {"name", "ports", "resources", "restartPolicy"}));
  }
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", spec}};
}

}  // namespace

std::optional<RefusedPod> read_refused_pod(const nlohmann::json& pod) {
  // Nothing but these words tells a refusal from a failure of a running pod, such as an eviction.
  constexpr std::string_view kRejected = "Pod was rejected: ";
  constexpr std::size_t kLongestMessage = 512;
  const std::string message = text_at(pod, "/status/message");
  if (text_at(pod, "/status/phase") != "Failed" || !message.starts_with(kRejected))
    return std::nullopt;
  RefusedPod refused{.ref = {.namespace_name = printable(text_at(pod, "/metadata/namespace")),
                             .name = printable(text_at(pod, "/metadata/name")),
                             .uid = printable(text_at(pod, "/metadata/uid"))},
                     .owner = text_at(pod, "/metadata/ownerReferences/0/uid"),
                     .reason = excerpt(text_at(pod, "/status/reason")),
                     .message = printable(message.substr(kRejected.size(), kLongestMessage)),
                     .manifest = admission_manifest(pod).dump()};
  // A mirror pod is owned by its Node, and kubectl finds its Events by the static pod's UID.
  const std::string static_uid = text_at(pod, "/metadata/annotations/kubernetes.io~1config.mirror");
  if (!static_uid.empty()) refused.ref.uid = printable(static_uid);
  if (refused.owner.empty() || !static_uid.empty()) refused.owner = refused.ref.str();
  return refused;
}

}  // namespace berth
