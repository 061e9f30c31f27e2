#include "agent/plan/node_match.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

constexpr const char* kOsLabel = "kubernetes.io/os";
constexpr std::string_view kNeedsApi = "which takes watch_api";

// For the operators Gt and Lt, which compare whole numbers.
bool compares(const std::string& name, const std::string& actual, const std::string& bound) {
  const auto left = parse_number<std::int64_t>(actual);
  const auto right = parse_number<std::int64_t>(bound);
  return left && right && (name == "Gt" ? *left > *right : name == "Lt" && *left < *right);
}

bool tolerates(const v1::Toleration& toleration, const Taint& taint) {
  if ((!toleration.effect().empty() && toleration.effect() != taint.effect) ||
      (!toleration.key().empty() && toleration.key() != taint.key))
    return false;
  const std::string& name = toleration.operator_();
  if (name.empty() || name == "Equal") return toleration.value() == taint.value;
  return name == "Exists" || compares(name, taint.value, toleration.value());
}

// The API server gives every pod a toleration for these.
bool is_tolerated_by_default(const Taint& taint) {
  return taint.effect == "NoExecute" && (taint.key == "node.kubernetes.io/not-ready" ||
                                         taint.key == "node.kubernetes.io/unreachable");
}

}  // namespace

bool satisfies(const v1::NodeSelectorTerm::Requirement& requirement, const std::string* value) {
  const std::string& name = requirement.operator_();
  if (name == "Exists" || name == "DoesNotExist") return (value != nullptr) == (name == "Exists");
  const bool is_listed = value != nullptr && std::ranges::count(requirement.values(), *value) > 0;
  if (name == "In" || name == "NotIn") return is_listed == (name == "In");
  return value != nullptr && requirement.values_size() == 1 &&
         compares(name, *value, requirement.values(0));
}

NodeMatch::NodeMatch(const NodeState& node, const std::string& given_name,
                     const std::string& likely_name, Labels labels) {
  const auto& api = node.readings.api;
  node_is_known_ = node.api_node() != nullptr && !node.api_node()->name.empty();
  node_ = node_is_known_ ? *node.api_node()
                         : ApiNode{.name = given_name.empty() ? likely_name : given_name};
  name_is_known_ = node_is_known_ || !given_name.empty();
  // What the user gives goes before what the Node has.
  labels.merge(node_.labels);
  node_.labels = std::move(labels);
  node_.labels[kOsLabel] = "linux";
  has_unknown_pods_ = !api && std::ranges::any_of(node.view->pods, &PodView::is_active);
  if (!api) return;
  for (const ApiPod& pod : api->pods) take_ports(pod.spec);
}

void NodeMatch::take_ports(const PodSpec& pod) {
  for (const HostPort& port : pod.host_ports) ports_.insert({port.port, {port, pod.ref.str()}});
}

std::optional<bool> NodeMatch::matches(const v1::NodeSelectorTerm::Requirement& requirement,
                                       bool is_field) const {
  // The only field is metadata.name.
  if (is_field) {
    const bool is_named = std::ranges::count(requirement.values(), node_.name) > 0;
    if (!name_is_known_ && !is_named) return std::nullopt;
    return satisfies(requirement, &node_.name);
  }
  const auto label = node_.labels.find(requirement.key());
  if (label != node_.labels.end()) return satisfies(requirement, &label->second);
  return node_is_known_ ? std::optional(satisfies(requirement, nullptr)) : std::nullopt;
}

std::optional<bool> NodeMatch::matches(const v1::NodeSelectorTerm& term) const {
  // An empty term matches no node.
  if (term.match_expressions().empty() && term.match_fields().empty()) return false;
  std::optional<bool> all = true;
  for (const bool is_field : {false, true}) {
    for (const auto& requirement : is_field ? term.match_fields() : term.match_expressions()) {
      const std::optional<bool> one = matches(requirement, is_field);
      if (one == false) return false;
      if (!one) all.reset();
    }
  }
  return all;
}

std::optional<bool> NodeMatch::matches_affinity(const v1::PodRequest& request) const {
  std::optional<bool> any = request.required_node_affinity().empty();
  for (const v1::NodeSelectorTerm& term : request.required_node_affinity()) {
    const std::optional<bool> one = matches(term);
    if (one == true) return true;
    if (!one) any.reset();
  }
  return any;
}

qrm::MaybeRefusal NodeMatch::check_labels(const v1::PodRequest& request,
                                          std::vector<std::string>& not_judged) const {
  std::vector<std::string> unknown;
  for (const auto& [key, value] :
       Labels(request.node_selector().begin(), request.node_selector().end())) {
    const auto label = node_.labels.find(key);
    const bool has_label = label != node_.labels.end();
    if (!has_label && !node_is_known_)
      unknown.push_back(excerpt(key));
    else if (!has_label || label->second != value)
      return qrm::Refusal(
          kSelectorError,
          fmt::format("has the node selector {}={}, and the Node has {}", excerpt(key),
                      excerpt(value), has_label ? excerpt(label->second) : "no such label"));
  }
  if (!unknown.empty())
    not_judged.push_back(fmt::format("its node selector for {}, {} or --node-labels",
                                     name_some(unknown), kNeedsApi));
  const std::optional<bool> affinity = matches_affinity(request);
  if (affinity == false)
    return qrm::Refusal(kSelectorError,
                        "has a required node affinity that the Node does not match");
  if (!affinity) not_judged.push_back(fmt::format("its required node affinity, {}", kNeedsApi));
  return std::nullopt;
}

qrm::MaybeRefusal NodeMatch::check_ports(const PodSpec& pod,
                                         std::vector<std::string>& not_judged) const {
  for (const HostPort& port : pod.host_ports) {
    const auto [begin, end] = ports_.equal_range(port.port);
    for (auto taken = begin; taken != end; ++taken) {
      const auto& [other, holder] = taken->second;
      if (port.conflicts_with(other))
        return qrm::Refusal(
            kPortsError, fmt::format("needs the host port {}, which {} has", port.str(), holder));
    }
  }
  if (has_unknown_pods_ && !pod.host_ports.empty())
    not_judged.push_back(fmt::format("whether a running pod has its host ports, {}", kNeedsApi));
  return std::nullopt;
}

const Taint* NodeMatch::refusing_taint(const v1::PodRequest& request, const PodSpec& pod,
                                       std::vector<std::string>& not_judged) const {
  for (const Taint& taint : node_.taints) {
    // Only the scheduler heeds NoSchedule, and a pod that names its node does not pass through it.
    const bool is_schedulers = taint.effect == "NoSchedule" && request.node_name().empty();
    const auto tolerates_it = [&](const v1::Toleration& one) { return tolerates(one, taint); };
    if ((!is_schedulers && taint.effect != "NoExecute") || is_tolerated_by_default(taint) ||
        std::ranges::any_of(request.tolerations(), tolerates_it))
      continue;
    if (is_schedulers && is_device_resource(taint.key) &&
        pod.container_requests().contains(taint.key)) {
      not_judged.push_back(fmt::format(
          "the Node's taint {}, which it tolerates only if the API server has the admission plugin "
          "ExtendedResourceToleration",
          taint.key));
      continue;
    }
    return &taint;
  }
  return nullptr;
}

// In the kubelet's order.
qrm::MaybeRefusal NodeMatch::check(const v1::PodRequest& request, const PodSpec& pod,
                                   std::vector<std::string>& not_judged) const {
  if (!request.os().empty() && request.os() != "linux")
    return qrm::Refusal("PodOSNotSupported", "is for " + excerpt(request.os()) + ", not Linux");
  if (qrm::MaybeRefusal refusal = check_labels(request, not_judged)) return refusal;
  if (!request.node_name().empty() && request.node_name() != node_.name) {
    const std::string name = excerpt(request.node_name());
    if (name_is_known_)
      return qrm::Refusal("NodeName",
                          fmt::format("has the nodeName {}, and this is {}", name, node_.name));
    not_judged.push_back(fmt::format("its nodeName {}, {} or --node-name", name, kNeedsApi));
  }
  if (qrm::MaybeRefusal refusal = check_ports(pod, not_judged)) return refusal;
  const Taint* taint = refusing_taint(request, pod, not_judged);
  if (taint == nullptr) return std::nullopt;
  return qrm::Refusal(
      kTaintError,
      fmt::format("does not tolerate the Node's taint {}{}", taint->str(),
                  taint->effect == "NoSchedule" ? ", so the scheduler keeps it away" : ""));
}

}  // namespace berth
