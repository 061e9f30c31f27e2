#include "cli/answers.h"

#include "base/os/files.h"
#include "base/status.h"
#include "cli/terminal.h"
#include "render/text.h"

namespace berth::cli {

absl::StatusOr<Manifests> read_pods(const Arguments& arguments) {
  std::vector<ManifestFile> files;
  for (const std::string& path : arguments.manifests) {
    const bool piped = path == "-";
    ASSIGN_OR_RETURN(std::string text, read_text_stream(piped ? "" : path));
    files.push_back({.name = piped ? "standard input" : path, .text = std::move(text)});
  }
  ASSIGN_OR_RETURN(Manifests manifests, read_manifests(files));
  for (const std::string& remark : manifests.remarks) note(remark);
  if (!manifests.pods.empty() || !manifests.left_out.empty()) return manifests;
  for (const std::vector<std::string>* texts : {&manifests.caveats, &manifests.notes}) {
    for (const std::string& text : *texts) note(text);
  }
  return absl::InvalidArgumentError("the manifests have no pods");
}

void add_what_the_manifests_lack(const Manifests& manifests, v1::PlanResponse& plan) {
  plan.mutable_left_out()->Add(manifests.left_out.begin(), manifests.left_out.end());
  plan.set_approximate(plan.approximate() || !manifests.caveats.empty());
  for (const std::string& caveat : manifests.caveats) {
    plan.add_notes(caveat);
    plan.add_caveats(caveat);
  }
  for (const std::string& text : manifests.notes) plan.add_notes(text);
}

absl::Status left_out_error(const Manifests& manifests) {
  std::vector<std::string> names;
  names.reserve(manifests.left_out.size());
  for (const v1::LeftOut& workload : manifests.left_out)
    names.push_back(excerpt(workload.kind()) + ' ' + excerpt(workload.name()));
  return absl::InvalidArgumentError("the plan lacks the pods of " + name_some(names));
}

bool fails_check(const v1::Finding& finding, const Arguments& arguments) {
  const std::optional<Severity> lowest = parse_severity(arguments.fail_on);
  return lowest &&
         is_at_least(parse_severity(finding.severity()).value_or(Severity::kError), *lowest);
}

std::optional<v1::Explanation> explain_named_pod(const v1::Node& node,
                                                 const v1::PodSelection& wanted) {
  const v1::Pod* found = nullptr;
  for (const v1::Pod& pod : node.pods()) {
    if (pod.namespace_() == wanted.namespace_() && pod.name() == wanted.pod() &&
        (found == nullptr || pod.listed()))
      found = &pod;
  }
  return found != nullptr ? std::optional(render::explain_pod(node, *found)) : std::nullopt;
}

}  // namespace berth::cli
