#include "agent/plan/manifest/claims.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "protos/pod_request.h"

namespace berth {
namespace {

// The API server's own limits.
constexpr std::size_t kMostRequestsInClaim = 32;
constexpr std::size_t kMostAlternatives = 8;

std::string one_line(const Fields& fields, const std::string& key) {
  std::string text = fields[key].value.Scalar();
  std::ranges::replace(text, '\n', ' ');
  return excerpt(trim(text));
}

v1::ClaimRequest::Alternative read_alternative(const Fields& fields, const std::string& claim,
                                               v1::PodRequest& pod) {
  v1::ClaimRequest::Alternative alternative;
  alternative.set_device_class(fields.text("deviceClassName"));
  alternative.set_admin_access(fields.flag("adminAccess"));
  const bool wants_all =
      fields.choice("allocationMode", {"ExactCount", "All"}, "ExactCount") == "All";
  // The API server takes a count of 0 for one that is not given.
  const std::size_t count = fields.count("count", 0);
  alternative.set_count(wants_all ? 0 : std::max<std::size_t>(count, 1));
  if (wants_all && count > 0)
    fields.complain("count", "count: does not go with allocationMode All");
  if (alternative.device_class().empty()) fields.complain("the request has no deviceClassName");
  for (const Fields& selector : fields.items("selectors"))
    pod.add_not_judged(fmt::format("the selector of its claim {}: {}", claim,
                                   one_line(selector.at("cel"), "expression")));
  for (const char* key : {"capacity", "tolerations"}) {
    if (fields.has(key))
      pod.add_not_judged(fmt::format("the {} that its claim {} asks for", key, claim));
  }
  return alternative;
}

void read_requests(const Fields& claim_spec, v1::ClaimRequest& claim, v1::PodRequest& pod) {
  if (claim_spec.has("resourceClassName"))
    pod.add_not_judged(fmt::format(
        "its claim {}, which is in the form of Kubernetes 1.30 or earlier", claim.name()));
  const Fields devices = claim_spec.at("devices", {"requests", "constraints", "config"});
  const std::vector<Fields> requests = devices.items("requests");
  if (requests.size() > kMostRequestsInClaim) {
    devices.complain("requests", fmt::format("more than {} requests", kMostRequestsInClaim));
    return;
  }
  const Names keys = {"name",  "deviceClassName", "selectors",   "allocationMode",
                      "count", "adminAccess",     "tolerations", "capacity"};
  for (const Fields& fields : requests) {
    v1::ClaimRequest::Request& request = *claim.add_requests();
    request.set_name(fields.text("name"));
    std::vector<Fields> alternatives = fields.items("firstAvailable");
    // In v1beta1, the request has these keys itself.
    if (alternatives.empty())
      alternatives = {fields.has("exactly") ? fields.at("exactly", keys) : fields};
    if (alternatives.size() > kMostAlternatives)
      fields.complain("firstAvailable",
                      fmt::format("more than {} alternatives", kMostAlternatives));
    for (const Fields& one : alternatives)
      *request.add_alternatives() = read_alternative(one, claim.name(), pod);
  }
  for (const Fields& constraint : devices.items("constraints")) {
    const char* kind = constraint.has("distinctAttribute") ? "distinctAttribute" : "matchAttribute";
    pod.add_not_judged(fmt::format("the constraint of its claim {}: {} {}", claim.name(), kind,
                                   one_line(constraint, kind)));
  }
}

void read_claim(const Fields& entry, const Objects& objects, v1::PodRequest& pod) {
  v1::ClaimRequest& claim = *pod.add_claims();
  claim.set_name(excerpt(entry.text("name")));
  // Before Kubernetes 1.31, the two names were one level down.
  const Fields source = entry.has("source") ? entry.at("source") : entry;
  claim.set_resource_claim(source.text("resourceClaimName"));
  const std::string template_name = source.text("resourceClaimTemplateName");
  if (claim.resource_claim().empty() == template_name.empty()) {
    entry.complain("a pod's claim needs one of resourceClaimName and resourceClaimTemplateName");
  } else if (template_name.empty()) {
    // One that the manifests lack may be on the node already, which the plan then knows.
    if (const Object* object =
            objects.find("ResourceClaim", claim.resource_claim(), pod.namespace_()))
      read_requests(object->fields.at("spec"), claim, pod);
  } else if (const Object* object =
                 objects.find("ResourceClaimTemplate", template_name, pod.namespace_())) {
    read_requests(object->fields.at("spec").at("spec"), claim, pod);
  } else {
    pod.add_not_judged(
        fmt::format("its claim {}, whose ResourceClaimTemplate {} the manifests lack", claim.name(),
                    excerpt(template_name)));
  }
}

void add_user(const Fields& use, const std::string& container, v1::PodRequest& pod) {
  const auto claim =
      std::ranges::find(*pod.mutable_claims(), excerpt(use.text("name")), &v1::ClaimRequest::name);
  if (claim == pod.mutable_claims()->end()) {
    use.complain(fmt::format("the pod's resourceClaims lack '{}'", excerpt(use.text("name"))));
    return;
  }
  claim->add_containers(container);
  for (v1::ClaimRequest::Request& request : *claim->mutable_requests()) {
    if (use.text("request", request.name()) == request.name()) request.add_containers(container);
  }
}

}  // namespace

void read_claims(const Fields& spec, const Objects& objects, v1::PodRequest& pod) {
  const std::vector<Fields> entries = spec.items("resourceClaims");
  if (entries.size() > kMostPodClaims) {
    spec.complain("resourceClaims", fmt::format("more than {} claims", kMostPodClaims));
    return;
  }
  for (const Fields& entry : entries) read_claim(entry, objects, pod);
  int position = 0;
  for (const char* list : {"initContainers", "containers"}) {
    for (const Fields& container : spec.items(list)) {
      if (position == pod.containers_size()) return;
      const std::string& name = pod.containers(position++).name();
      for (const Fields& use : container.at("resources").items("claims")) add_user(use, name, pod);
    }
  }
}

std::vector<v1::DeviceClass> read_device_classes(const Objects& objects) {
  std::vector<v1::DeviceClass> classes;
  for (const Object& object : objects.all()) {
    if (object.kind != "DeviceClass" || object.is_custom_resource()) continue;
    const Fields spec = object.fields.at("spec");
    DeviceClass device_class{.name = object.name,
                             .extended_resource = spec.text("extendedResourceName")};
    for (const Fields& selector : spec.items("selectors"))
      add_selector(selector.at("cel")["expression"].value.Scalar(), device_class);
    classes.push_back(to_message(device_class));
  }
  return classes;
}

}  // namespace berth
