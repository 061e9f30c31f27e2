#include <set>

#include "base/status.h"
#include "base/text.h"
#include "cli/answers.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {
namespace {

// The pods that the user may mean: the one of that name, or else all whose names begin so. Without
// a namespace, it looks in all of them.
std::set<std::string> pods_meant(const v1::Node& node, std::string_view namespace_name,
                                 std::string_view name) {
  std::set<std::string> exact;
  std::set<std::string> beginning;
  for (const v1::Pod& pod : node.pods()) {
    if ((namespace_name.empty() || pod.namespace_() == namespace_name) &&
        pod.name().starts_with(name))
      (pod.name() == name ? exact : beginning).insert(pod.namespace_() + '/' + pod.name());
  }
  return exact.empty() ? beginning : exact;
}

absl::StatusOr<v1::PodSelection> typed_pod(const Arguments& arguments) {
  if (arguments.path.empty() || arguments.path.find('/') != std::string::npos)
    return parse_pod_name(arguments.path);
  v1::PodSelection pod;
  pod.set_namespace_(printable(arguments.namespace_name));
  pod.set_pod(printable(arguments.path));
  return pod;
}

}  // namespace

Outcome explain(const Arguments& arguments) {
  ASSIGN_OR_RETURN(v1::PodSelection wanted, typed_pod(arguments));
  if (!arguments.namespace_name.empty() && arguments.namespace_name != wanted.namespace_())
    return absl::InvalidArgumentError("-n and " + excerpt(arguments.path) +
                                      " name different namespaces");
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  const std::set<std::string> meant = pods_meant(node, wanted.namespace_(), wanted.pod());
  if (meant.size() == 1) wanted = parse_pod_name(*meant.begin()).value_or(wanted);
  const std::optional<v1::Explanation> explanation = explain_named_pod(node, wanted);
  if (!explanation) {
    const std::string why =
        meant.size() > 1
            ? excerpt(arguments.path) + " could mean " +
                  printable(name_some({meant.begin(), meant.end()}))
            : "there is no pod " + excerpt(arguments.path) +
                  " on the node; for one that was refused, try berth history --pod, or berth plan";
    // Scripts rely on status 2 for a name that lacks its namespace and leads to no pod.
    if (wanted.namespace_().empty()) return absl::InvalidArgumentError(why);
    note(why);
    return Answer::kBad;
  }
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(*explanation)
                                         : render::explanation(*explanation, wants_colour())));
  return Answer::kFine;
}

}  // namespace berth::cli
