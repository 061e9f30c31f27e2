#include "agent/plan/manifest/pod_template.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/plan/manifest/claims.h"
#include "agent/plan/manifest/limit_range.h"
#include "agent/plan/manifest/node_demands.h"
#include "agent/plan/manifest/resource_lists.h"
#include "base/pattern.h"
#include "base/text.h"
#include "protos/pod_request.h"

namespace berth {
namespace {

void read_ports(const Fields& container, bool has_host_network, PodSpec& pod) {
  constexpr std::size_t kHighestPort = 65535;
  constexpr std::size_t kMostHostPorts = 1024;
  for (const Fields& fields : container.items("ports")) {
    const std::size_t inside = fields.count("containerPort", 0);
    std::size_t outside = fields.count("hostPort", 0);
    if (has_host_network && outside == 0) outside = inside;
    if (outside == 0) continue;
    const HostPort port{.protocol = fields.choice("protocol", {"TCP", "UDP", "SCTP"}, "TCP"),
                        .ip = fields.text("hostIP"),
                        .port = static_cast<int>(outside)};
    if (outside > kHighestPort)
      fields.complain(fmt::format("{} is not a port", outside));
    else if (has_host_network && outside != inside)
      fields.complain("with hostNetwork, hostPort must equal containerPort");
    else if (pod.host_ports.size() == kMostHostPorts)
      fields.complain(fmt::format("more than {} host ports", kMostHostPorts));
    else if (pod.containers.back().role == Role::kApp &&
             std::ranges::count(pod.host_ports, port) > 0)
      fields.complain("the pod has the host port " + port.str() + " twice");
    else
      pod.host_ports.push_back(port);
  }
}

void read_container(const Fields& fields, Role role, const PodTemplate& whole, PodSpec& pod) {
  if (pod.containers.size() == kMostContainers) {
    fields.complain(fmt::format("more than {} containers", kMostContainers));
    return;
  }
  fields.refuse_misspelt_keys();
  const std::string unnamed =
      whole.names_are_optional ? fmt::format("container-{}", pod.containers.size()) : "";
  ContainerSpec container{.name = fields.text("name", unnamed), .role = role};
  if (role == Role::kInit && fields.text("restartPolicy") == "Always")
    container.role = Role::kSidecar;
  if (container.name.empty())
    fields.complain("the container has no name");
  else if (!is_dns_label(container.name))
    fields.complain("name", fmt::format("'{}' is no container's name: use up to 63 lower-case "
                                        "letters, digits and dashes",
                                        excerpt(container.name)));
  if (std::ranges::count(pod.containers, container.name, &ContainerSpec::name) > 0)
    fields.complain(fmt::format("two containers are named '{}'", excerpt(container.name)));
  for (const char* key : {"limits", "requests", "resource"}) {
    if (fields.has(key))
      fields.complain(
          key, fmt::format("{}: a container has its limits and requests under 'resources'", key));
  }
  read_container_resources(fields.at("resources", {"limits", "requests", "claims"}), container);
  pod.containers.push_back(std::move(container));
  // An init container has ended before the pod's ports matter.
  if (pod.containers.back().role != Role::kInit)
    read_ports(fields, whole.spec.flag("hostNetwork"), pod);
}

Labels policy_annotations(const Fields& annotations) {
  Labels kept;
  for (const std::string& key : annotations.keys()) {
    if (!is_policy_annotation(key)) continue;
    std::string value =
        annotations.has(key) ? annotations.file().scalar(annotations[key]).value_or("") : "";
    std::ranges::replace_if(value, [](char c) { return c == '\n' || c == '\t'; }, ' ');
    kept[printable(key)] = printable(value);
  }
  return kept;
}

// A Pod that was read back from the API server has been through this already.
void apply_runtime_class(const PodTemplate& pod_template, const Objects& objects,
                         v1::PodRequest& pod) {
  const std::string name = pod_template.spec.text("runtimeClassName");
  if (name.empty() || pod_template.metadata.has("uid")) return;
  if (const Object* runtime_class = objects.find("RuntimeClass", name)) {
    const Fields& fields = runtime_class->fields;
    store_resources(read_amounts(fields.at("overhead").at("podFixed")), *pod.mutable_overhead());
    read_selector_and_tolerations(fields.at("scheduling"), pod);
  } else if (pod.overhead().empty() && kind_of_handler(name) != HandlerKind::kHost) {
    pod.add_not_judged(fmt::format("the overhead of its RuntimeClass {}, which the manifests lack",
                                   excerpt(name)));
  }
}

// The kubelet refuses other sysctls, unless its allowedUnsafeSysctls has them.
void note_unsafe_sysctls(const Fields& spec, v1::PodRequest& pod) {
  static const Pattern kSafe = *Pattern::compile(
      "kernel.shm_rmid_forced|net.ipv4.(ip_local_(port_range|reserved_ports)|ping_group_range|"
      "ip_unprivileged_port_start|tcp_(syncookies|fin_timeout|keepalive_(time|intvl|probes)|[rw]"
      "mem))");
  std::vector<std::string> unsafe;
  for (const Fields& sysctl : spec.at("securityContext").items("sysctls")) {
    if (!kSafe.matches(sysctl.text("name"))) unsafe.push_back(excerpt(sysctl.text("name")));
  }
  if (!unsafe.empty())
    pod.add_not_judged(
        fmt::format("whether the kubelet's allowedUnsafeSysctls has {}", name_some(unsafe)));
}

}  // namespace

std::string lower_release_name(std::string name) {
  constexpr std::string_view kPlaceholder = "RELEASE-NAME";
  if (const std::size_t at = name.find(kPlaceholder); at != std::string::npos)
    name.replace(at, kPlaceholder.size(), lower_case(kPlaceholder));
  return name;
}

bool is_dns_label(const std::string& name) {
  static const Pattern kDnsLabel = *Pattern::compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?");
  return kDnsLabel.matches(lower_release_name(name));
}

v1::PodRequest read_pod_template(const PodTemplate& pod_template, const Object& owner,
                                 const Objects& objects) {
  const auto& [metadata, spec, names_are_optional] = pod_template;
  metadata.refuse_misspelt_keys();
  spec.refuse_misspelt_keys();
  PodSpec pod{.ref = {.namespace_name = owner.namespace_name},
              .labels = metadata.texts("labels"),
              .annotations = policy_annotations(metadata.at("annotations")),
              .overhead = read_amounts(spec.at("overhead"))};
  for (const Fields& fields : spec.items("initContainers"))
    read_container(fields, Role::kInit, pod_template, pod);
  for (const Fields& fields : spec.items("containers"))
    read_container(fields, Role::kApp, pod_template, pod);
  if (std::ranges::count(pod.containers, Role::kApp, &ContainerSpec::role) == 0)
    spec.complain("containers", "the pod has no containers");
  read_pod_level_resources(spec.at("resources", {"limits", "requests"}), pod);
  if (!metadata.has("uid")) {
    for (const Object* range : objects.of_kind("LimitRange", owner.namespace_name))
      apply_limit_range(*range, spec, pod);
  }

  v1::PodRequest request = to_message(pod);
  read_node_demands(spec, request);
  apply_runtime_class(pod_template, objects, request);
  note_unsafe_sysctls(spec, request);
  read_claims(spec, objects, request);
  return request;
}

}  // namespace berth
