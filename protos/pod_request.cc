#include "protos/pod_request.h"

#include <set>
#include <utility>

#include "base/status.h"
#include "base/text.h"

namespace berth {

void store_resources(const Resources& resources, ResourceTexts& texts) {
  for (const auto& [name, amount] : resources) texts[name] = amount.str();
}

absl::StatusOr<Resources> to_resources(const ResourceTexts& texts, std::size_t most) {
  if (texts.size() > most)
    return absl::InvalidArgumentError("names more than " + count_of(most, "resource"));
  Resources resources;
  for (const auto& [name, text] : texts) {
    const auto amount = Quantity::parse(text);
    RETURN_IF_ERROR(with_context(amount.status(), excerpt(name)));
    resources[printable(name)] = *amount;
  }
  return resources;
}

v1::PodRequest to_message(const PodSpec& pod) {
  v1::PodRequest message;
  message.set_namespace_(pod.ref.namespace_name);
  message.set_name(pod.ref.name);
  message.set_has_pod_resources(pod.has_pod_resources);
  message.mutable_labels()->insert(pod.labels.begin(), pod.labels.end());
  for (const auto& [name, text] : pod.annotations) {
    if (is_policy_annotation(name)) (*message.mutable_annotations())[name] = text;
  }
  store_resources(pod.pod_requests, *message.mutable_pod_requests());
  store_resources(pod.pod_limits, *message.mutable_pod_limits());
  store_resources(pod.overhead, *message.mutable_overhead());
  for (const HostPort& port : pod.host_ports) {
    v1::HostPort& entry = *message.add_host_ports();
    entry.set_protocol(port.protocol);
    entry.set_ip(port.ip);
    entry.set_port(port.port);
  }
  for (const ContainerSpec& container : pod.containers) {
    v1::ContainerRequest& entry = *message.add_containers();
    entry.set_name(container.name);
    entry.set_role(static_cast<v1::ContainerRequest::Role>(container.role));
    store_resources(container.requests, *entry.mutable_requests());
    store_resources(container.limits, *entry.mutable_limits());
  }
  return message;
}

absl::StatusOr<PodSpec> to_spec(const v1::PodRequest& message) {
  if (message.containers().empty() || message.containers_size() > static_cast<int>(kMostContainers))
    return absl::InvalidArgumentError("has no containers, or more than " +
                                      std::to_string(kMostContainers));
  constexpr std::size_t kMostAlternativesInPod = 512;  // With the requests that they are in.
  std::size_t alternatives = 0;
  for (const v1::ClaimRequest& claim : message.claims()) {
    for (const v1::ClaimRequest::Request& request : claim.requests())
      alternatives += 1 + request.alternatives_size();
  }
  if (std::cmp_greater(message.claims_size(), kMostPodClaims) ||
      alternatives > kMostAlternativesInPod)
    return absl::InvalidArgumentError("has too many claims, or too many requests in them");
  PodSpec pod{
      .ref = {.namespace_name =
                  message.namespace_().empty() ? "default" : printable(message.namespace_()),
              .name = printable(message.name())},
      .labels = {message.labels().begin(), message.labels().end()},
      .annotations = {message.annotations().begin(), message.annotations().end()},
      .has_pod_resources = message.has_pod_resources() || !message.pod_requests().empty() ||
                           !message.pod_limits().empty()};
  ASSIGN_OR_RETURN(pod.pod_requests, to_resources(message.pod_requests()));
  ASSIGN_OR_RETURN(pod.pod_limits, to_resources(message.pod_limits()));
  ASSIGN_OR_RETURN(pod.overhead, to_resources(message.overhead()));
  for (const v1::HostPort& port : message.host_ports())
    pod.host_ports.push_back(
        {.protocol = port.protocol().empty() ? "TCP" : printable(port.protocol()),
         .ip = printable(port.ip()),
         .port = port.port()});
  std::set<std::string> names;
  for (const v1::ContainerRequest& entry : message.containers()) {
    if (!names.insert(entry.name()).second || !v1::ContainerRequest::Role_IsValid(entry.role()))
      return absl::InvalidArgumentError("container '" + excerpt(entry.name()) +
                                        "' is there twice, or has an unknown role");
    ContainerSpec& container = pod.containers.emplace_back(
        ContainerSpec{.name = printable(entry.name()), .role = static_cast<Role>(entry.role())});
    ASSIGN_OR_RETURN(container.requests, to_resources(entry.requests()));
    ASSIGN_OR_RETURN(container.limits, to_resources(entry.limits()));
  }
  return pod;
}

facts::AnnotationFacts to_message(const AnnotationFacts& facts) {
  facts::AnnotationFacts message;
  for (const std::vector<std::string>& uuids : facts.hami_gpus)
    message.add_hami_gpus()->mutable_values()->Add(uuids.begin(), uuids.end());
  message.mutable_containers_with_shared_cpus()->Add(facts.with_shared_cpus.begin(),
                                                     facts.with_shared_cpus.end());
  message.mutable_containers_without_interrupts()->Add(facts.without_interrupts.begin(),
                                                       facts.without_interrupts.end());
  return message;
}

AnnotationFacts to_annotation_facts(const facts::AnnotationFacts& message) {
  AnnotationFacts facts{.with_shared_cpus = {message.containers_with_shared_cpus().begin(),
                                             message.containers_with_shared_cpus().end()}};
  facts.without_interrupts.insert(message.containers_without_interrupts().begin(),
                                  message.containers_without_interrupts().end());
  for (const facts::Texts& uuids : message.hami_gpus())
    facts.hami_gpus.emplace_back(uuids.values().begin(), uuids.values().end());
  return facts;
}

v1::DeviceClass to_message(const DeviceClass& device_class) {
  v1::DeviceClass message;
  message.set_name(device_class.name);
  message.set_driver(device_class.driver);
  message.set_type(device_class.type);
  message.set_has_other_selectors(device_class.has_other_selectors);
  message.set_extended_resource(device_class.extended_resource);
  return message;
}

DeviceClass to_device_class(const v1::DeviceClass& message) {
  return {.name = printable(message.name()),
          .driver = printable(message.driver()),
          .type = printable(message.type()),
          .has_other_selectors = message.has_other_selectors(),
          .extended_resource = printable(message.extended_resource())};
}

facts::Requests to_message(const RequestsReading& reading) {
  facts::Requests message;
  for (const auto& [id, pod] : reading.pods) {
    facts::RunningContainer& entry = *message.add_containers();
    entry.set_id(id);
    *entry.mutable_pod() = to_message(pod);
    entry.set_qos_class(std::string(name_of(pod.qos())));
    entry.set_memory_unknown(pod.containers.front().memory_unknown);
  }
  return message;
}

absl::StatusOr<RequestsReading> to_reading(const facts::Requests& message) {
  RequestsReading reading;
  for (const facts::RunningContainer& entry : message.containers()) {
    ASSIGN_OR_RETURN(PodSpec pod, to_spec(entry.pod()));
    pod.containers.resize(1);
    pod.containers.front().memory_unknown = printable(entry.memory_unknown());
    pod.known_qos = parse_qos_class(entry.qos_class());
    reading.pods[entry.id()] = std::move(pod);
  }
  return reading;
}

}  // namespace berth
