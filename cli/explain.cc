#include "base/status.h"
#include "base/text.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome explain(const Arguments& arguments) {
  const std::vector<std::string_view> names = split(arguments.path, '/');
  if (names.size() != 2)
    return absl::InvalidArgumentError("'" + excerpt(arguments.path) + "' is not NAMESPACE/POD");
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  const v1::Pod* found = nullptr;
  for (const v1::Pod& pod : node.pods()) {
    if (pod.namespace_() == names[0] && pod.name() == names[1] &&
        (found == nullptr || pod.listed()))
      found = &pod;
  }
  if (found == nullptr) {
    note("there is no pod " + excerpt(arguments.path) +
         " on the node; for one that was refused, try berth plan");
    return Answer::kBad;
  }
  const v1::Explanation explanation = render::explain_pod(node, *found);
  RETURN_IF_ERROR(print(arguments.json() ? render::json_document(explanation)
                                         : render::explanation(explanation, wants_colour())));
  return Answer::kFine;
}

}  // namespace berth::cli
