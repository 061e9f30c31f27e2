#include "base/status.h"
#include "base/text.h"
#include "cli/node_access.h"
#include "cli/terminal.h"
#include "render/json.h"
#include "render/text.h"

namespace berth::cli {

Outcome explain(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const v1::PodSelection wanted, parse_pod_name(arguments.path));
  ASSIGN_OR_RETURN(const NodeAccess access, NodeAccess::open(arguments));
  ASSIGN_OR_RETURN(const v1::Node node, access.node());
  RETURN_IF_ERROR(require_pods(node));
  const v1::Pod* found = nullptr;
  for (const v1::Pod& pod : node.pods()) {
    if (pod.namespace_() == wanted.namespace_() && pod.name() == wanted.pod() &&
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
