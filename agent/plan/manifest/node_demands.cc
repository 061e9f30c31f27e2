#include "agent/plan/manifest/node_demands.h"

#include <algorithm>

#include "base/text.h"

namespace berth {
namespace {

constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

v1::NodeSelectorTerm::Requirement read_requirement(const Fields& fields) {
  v1::NodeSelectorTerm::Requirement requirement;
  const std::string name =
      fields.choice("operator", {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"}, "");
  requirement.set_key(fields.text("key"));
  requirement.set_operator_(name);
  for (const std::string& value : fields.file().scalars(fields["values"]))
    requirement.add_values(printable(value));
  const int values = requirement.values_size();
  if (name.empty() || requirement.key().empty())
    fields.complain("a node selector's requirement needs a key and an operator");
  else if (name.ends_with("In") && values == 0)
    fields.complain("values", "the operator " + name + " needs some values");
  else if (name.find("Exist") != std::string::npos && values > 0)
    fields.complain("values", "the operator " + name + " takes no values");
  else if ((name == "Gt" || name == "Lt") && values != 1)
    fields.complain("values", "the operator " + name + " needs one value");
  return requirement;
}

void read_affinity(const Fields& affinity, v1::PodRequest& pod) {
  const Fields node = affinity.at("nodeAffinity");
  for (const Fields& term : node.at(kRequired).items("nodeSelectorTerms")) {
    v1::NodeSelectorTerm& entry = *pod.add_required_node_affinity();
    for (const Fields& fields : term.items("matchExpressions"))
      *entry.add_match_expressions() = read_requirement(fields);
    for (const Fields& fields : term.items("matchFields"))
      *entry.add_match_fields() = read_requirement(fields);
  }
  if (node.has(kRequired) && pod.required_node_affinity().empty())
    node.complain(kRequired, "a required node affinity needs some nodeSelectorTerms");
  if (!affinity.at("podAffinity").items(kRequired).empty() ||
      !affinity.at("podAntiAffinity").items(kRequired).empty())
    pod.add_not_judged("its required pod affinity or anti-affinity, which the scheduler judges");
}

}  // namespace

void read_selector_and_tolerations(const Fields& spec, v1::PodRequest& pod) {
  for (const auto& [key, value] : spec.texts("nodeSelector"))
    (*pod.mutable_node_selector())[key] = value;
  for (const Fields& fields : spec.items("tolerations")) {
    v1::Toleration& toleration = *pod.add_tolerations();
    toleration.set_key(fields.text("key"));
    toleration.set_operator_(fields.choice("operator", {"Equal", "Exists", "Gt", "Lt"}, "Equal"));
    toleration.set_value(fields.text("value"));
    toleration.set_effect(
        fields.choice("effect", {"NoSchedule", "PreferNoSchedule", "NoExecute"}, ""));
    if (toleration.operator_() == "Exists" ? !toleration.value().empty() : toleration.key().empty())
      fields.complain(
          "a toleration needs a key, or the operator Exists; with Exists it has no value");
  }
}

void read_node_demands(const Fields& spec, v1::PodRequest& pod) {
  read_selector_and_tolerations(spec, pod);
  pod.set_node_name(spec.text("nodeName"));
  pod.set_os(spec.at("os").text("name"));
  read_affinity(spec.at("affinity"), pod);
  const auto is_required = [](const Fields& constraint) {
    return constraint.text("whenUnsatisfiable") == "DoNotSchedule";
  };
  if (std::ranges::any_of(spec.items("topologySpreadConstraints"), is_required))
    pod.add_not_judged("its topology spread constraints, which the scheduler judges");
}

}  // namespace berth
